"""The caller's connection to one namespace, from their kubeconfig."""

from collections.abc import Iterator
from functools import cached_property
from types import TracebackType
from typing import Self

from pydantic import ValidationError

from cutover_operator import names
from cutover_operator.cli import rights
from cutover_operator.cluster import reads
from cutover_operator.cluster.api import Api
from cutover_operator.cluster.client import Kube, KubeError
from cutover_operator.errors import Failure
from cutover_operator.polling import polls
from cutover_operator.resources.cutover import DeletionCutover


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
        self.kube = Kube.from_kubeconfig(kubeconfig, context)
        self.kube.impersonate(user, group)
        self.namespace = namespace or self.kube.namespace or "default"
        if not names.is_valid(self.namespace):
            raise Failure(f"the namespace {self.namespace!r} is not a Kubernetes name")
        self.api = Api(self.kube, self.namespace)

    def __enter__(self) -> Self:
        return self

    def __exit__(
        self, kind: type | None, error: BaseException | None, traceback: TracebackType | None
    ) -> None:
        self.kube.client.close()
        if isinstance(error, KubeError):
            where = f" at {self.kube.settings.host}" if error.status == 0 else ""
            raise Failure(f"{rights.explained(str(error))}{where}") from error
        if isinstance(error, ValidationError):
            faults = (f"{'.'.join(map(str, e['loc']))}: {e['msg']}" for e in error.errors())
            raise Failure("; ".join(faults)) from error

    @cached_property
    def username(self) -> str:
        return self.kube.username()

    def cutover_names(self) -> list[str]:
        return reads.cutover_names(self.api)

    def cutover(self, name: str) -> DeletionCutover:
        if not (cutover := reads.cutover(self.api, name)):
            raise Failure(
                f"namespace {self.namespace} has no DeletionCutover named {name}; "
                f"see `kubectl get deletioncutovers -n {self.namespace}`"
            )
        return cutover

    def follow(self, name: str, timeout: float) -> Iterator[DeletionCutover]:
        for _ in polls(timeout):
            yield self.cutover(name)
