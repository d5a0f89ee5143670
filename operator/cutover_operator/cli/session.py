"""The caller's connection to one namespace, from their kubeconfig."""

import time
from collections.abc import Iterator
from functools import cached_property
from types import TracebackType
from typing import Self

import yaml
from kubernetes.client.api_client import ApiClient
from kubernetes.client.configuration import Configuration
from kubernetes.config import KUBE_CONFIG_DEFAULT_LOCATION, ConfigException
from kubernetes.config.kube_config import KubeConfigLoader, KubeConfigMerger
from pydantic import ValidationError

from cutover_operator import names
from cutover_operator.cli.errors import Failure
from cutover_operator.cli.options import object_name
from cutover_operator.kube import Kube, KubeError, path
from cutover_operator.models.base import Json
from cutover_operator.models.cutover import DeletionCutover

_POLL_SECONDS = 0.25
_SLOWEST_POLL_SECONDS = 2


class Session:
    """As a context manager, it turns the API's refusals and invalid objects into a `Failure`."""

    def __init__(
        self,
        namespace: str | None,
        context: str | None,
        kubeconfig: str | None,
        user: str | None,
        group: str | None,
    ) -> None:
        settings = Configuration(retries=0)
        try:
            # `load_kube_config` would do, but it does not tell the context's namespace.
            files = KubeConfigMerger(kubeconfig or KUBE_CONFIG_DEFAULT_LOCATION)
            if files.config is None:
                raise Failure("no kubeconfig was found; set KUBECONFIG or pass --kubeconfig")
            loader = KubeConfigLoader(
                files.config, context, config_base_path=None, config_persister=files.save_changes
            )
            loader.load_and_set(settings)
        except (ConfigException, OSError) as error:
            raise Failure(f"cannot use the kubeconfig: {error}") from error
        except (yaml.YAMLError, TypeError, ValueError) as error:
            # The parser's own message quotes the file, tokens and all.
            raise Failure("cannot use the kubeconfig: it is malformed") from error
        usual = loader.current_context["context"].get("namespace")
        self.namespace = object_name(namespace or usual or "default")
        self.client = ApiClient(settings)
        for header, value in (("Impersonate-User", user), ("Impersonate-Group", group)):
            if value:
                self.client.set_default_header(header, value)
        self.kube = Kube(self.client)

    def __enter__(self) -> Self:
        return self

    def __exit__(
        self, kind: type | None, error: BaseException | None, traceback: TracebackType | None
    ) -> None:
        self.client.close()
        if isinstance(error, KubeError):
            where = f" at {self.client.configuration.host}" if error.status == 0 else ""
            raise Failure(f"{error}{where}") from error
        if isinstance(error, ValidationError):
            faults = (f"{'.'.join(map(str, e['loc']))}: {e['msg']}" for e in error.errors())
            raise Failure("; ".join(faults)) from error

    @cached_property
    def username(self) -> str:
        """The name that admission will see, whatever the kubeconfig calls the user."""
        review = self.kube.send("POST", "/apis/authentication.k8s.io/v1/selfsubjectreviews", {})
        return str(review["status"]["userInfo"]["username"])

    def path(self, api_version: str, *segments: str) -> str:
        return path(api_version, self.namespace, *segments)

    def cutover_names(self) -> list[str]:
        cutovers = self.kube.items(self.path(names.API_VERSION, names.CUTOVERS))
        return [cutover["metadata"]["name"] for cutover in cutovers]

    def cutover_json(self, name: str) -> Json:
        body = self.kube.find(self.path(names.API_VERSION, names.CUTOVERS, name))
        if body is None:
            raise Failure(f"namespace {self.namespace} has no DeletionCutover named {name}")
        return body

    def cutover(self, name: str) -> DeletionCutover:
        return DeletionCutover.model_validate(self.cutover_json(name))

    def follow(self, name: str, timeout: float) -> Iterator[DeletionCutover]:
        for _ in polls(timeout):
            yield self.cutover(name)


def polls(timeout: float) -> Iterator[None]:
    """Ticks at once and then ever more slowly, until the timeout. 0 is no timeout."""
    start = time.monotonic()
    while True:
        yield
        waited = time.monotonic() - start
        if timeout and waited >= timeout:
            return
        time.sleep(min(_POLL_SECONDS + waited / 60, _SLOWEST_POLL_SECONDS))
