"""The Kubernetes API as plain JSON. The client's typed classes cost a second and 25 MiB to load."""

import json
import logging
import ssl
from collections.abc import Iterator, Mapping
from logging.handlers import BufferingHandler
from typing import Self

import yaml
from kubernetes import config
from kubernetes.client.api_client import ApiClient
from kubernetes.client.configuration import Configuration
from kubernetes.client.exceptions import ApiException
from kubernetes.config.kube_config import KubeConfigLoader, KubeConfigMerger
from urllib3 import Retry
from urllib3.exceptions import HTTPError
from urllib3.util import create_urllib3_context

from cutover_operator.errors import Failure
from cutover_operator.resources.base import Json

MERGE = "application/merge-patch+json"
STRATEGIC = "application/strategic-merge-patch+json"

_TIMEOUTS = (5, 20)
_PAGE = 200
# A request that got 429 was not carried out, so any may be sent again. Others may have been.
_RETRIES = Retry(
    5, connect=0, read=0, other=0, status_forcelist=[429], allowed_methods=None,
    backoff_factor=0.2, raise_on_status=False,
)  # fmt: skip

Query = Mapping[str, str | int | None]


class KubeError(Exception):
    """The API's own message, with its HTTP status. Status 0 means that no answer came."""

    def __init__(self, status: int, message: str) -> None:
        super().__init__(message)
        self.status = status


def path(api_version: str, namespace: str, *segments: str) -> str:
    return "/".join([group_path(api_version), "namespaces", namespace, *segments])


def group_path(api_version: str) -> str:
    return f"/apis/{api_version}" if "/" in api_version else f"/api/{api_version}"


def relax(context: ssl.SSLContext) -> ssl.SSLContext:
    """From Python 3.13 the default refuses the CAs of older clusters, which kubectl accepts."""
    context.verify_flags &= ~ssl.VERIFY_X509_STRICT
    return context


class Kube:
    def __init__(self, settings: Configuration, namespace: str | None = None) -> None:
        """`namespace` is the one that a kubeconfig's context names."""
        settings.retries = _RETRIES
        self.settings, self.namespace = settings, namespace
        try:
            self.client = ApiClient(settings)
        except ImportError as error:
            raise Failure("a SOCKS proxy needs the package PySocks; install it") from error
        required = ssl.CERT_REQUIRED if settings.verify_ssl else ssl.CERT_NONE
        context = relax(create_urllib3_context(cert_reqs=required))
        if not settings.ssl_ca_cert:
            context.load_default_certs()
        self.client.rest_client.pool_manager.connection_pool_kw["ssl_context"] = context

    @classmethod
    def in_cluster(cls) -> Self:
        config.load_incluster_config(settings := Configuration())
        return cls(settings)

    @classmethod
    def from_kubeconfig(cls, file: str | None, context: str | None) -> Self:
        # The loader only logs a credential plugin's failure, and goes on with no identity.
        settings, logged = Configuration(), BufferingHandler(10)
        logged.setLevel(logging.ERROR)
        logging.root.addHandler(logged)
        try:
            # `load_kube_config` would do, but it does not tell the context's namespace.
            files = KubeConfigMerger(file or config.KUBE_CONFIG_DEFAULT_LOCATION)
            if files.config is None:
                raise Failure("no kubeconfig was found; set KUBECONFIG or pass --kubeconfig")
            loader = KubeConfigLoader(
                files.config, context, config_base_path=None, config_persister=files.save_changes
            )
            loader.load_and_set(settings)
        except (config.ConfigException, OSError) as error:
            raise Failure(f"cannot use the kubeconfig: {error}") from error
        except (yaml.YAMLError, TypeError, ValueError) as error:
            # The parser's own message quotes the file, tokens and all.
            raise Failure("cannot use the kubeconfig: it is malformed") from error
        finally:
            logging.root.removeHandler(logged)
        for record in logged.buffer:
            raise Failure(f"the kubeconfig's credential plugin failed: {record.getMessage()}")
        return cls(settings, loader.current_context["context"].get("namespace"))

    def impersonate(self, user: str | None, group: str | None) -> None:
        for header, value in (("Impersonate-User", user), ("Impersonate-Group", group)):
            if value:
                self.client.set_default_header(header, value)

    def username(self) -> str:
        """The name that admission will see, whatever the kubeconfig calls the user."""
        review = self.send("POST", "/apis/authentication.k8s.io/v1/selfsubjectreviews", {})
        return str(review["status"]["userInfo"]["username"])

    def send(
        self,
        method: str,
        path: str,
        body: Json | None = None,
        content_type: str = "application/json",
        query: Query | None = None,
    ) -> Json:
        request = self.client.param_serialize(
            method,
            path,
            query_params=[(key, value) for key, value in (query or {}).items() if value],
            header_params={"Accept": "application/json", "Content-Type": content_type},
            body=body,
            auth_settings=["BearerToken"],
        )
        try:
            response = self.client.call_api(*request, _request_timeout=_TIMEOUTS)
            data = response.response.data
        except (HTTPError, ApiException) as error:
            message = f"the Kubernetes API did not answer ({type(error).__name__})"
            raise KubeError(0, message) from error
        if response.status >= 400:
            raise KubeError(response.status, message_in(data))
        answer: Json = json.loads(data)
        return answer

    def find(self, path: str) -> Json | None:
        try:
            return self.send("GET", path)
        except KubeError as error:
            if error.status == 404:
                return None
            raise

    def items(self, path: str) -> Iterator[Json]:
        """A consistent list, a page in memory at a time."""
        query: Query = {"limit": _PAGE}
        while True:
            page = self.send("GET", path, query=query)
            yield from page["items"]
            if not (token := page["metadata"].get("continue")):
                return
            query = {**query, "continue": token}


def message_in(data: bytes) -> str:
    try:
        return str(json.loads(data)["message"])
    except (ValueError, KeyError, TypeError):
        return data.decode(errors="replace").strip()[:200]
