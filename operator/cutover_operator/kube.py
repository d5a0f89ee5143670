"""The Kubernetes API as plain JSON. The client's typed classes cost a second and 25 MiB to load."""

import json
from collections.abc import Iterator
from typing import Any

from kubernetes.client.api_client import ApiClient
from kubernetes.client.exceptions import ApiException
from urllib3.exceptions import HTTPError

from cutover_operator.models.base import Json

MERGE = "application/merge-patch+json"
STRATEGIC = "application/strategic-merge-patch+json"
APPLY = "application/apply-patch+yaml"

_TIMEOUTS = (5, 20)
_PAGE = 200


class KubeError(Exception):
    """The API's own message, with its HTTP status. Status 0 means that no answer came."""

    def __init__(self, status: int, message: str) -> None:
        super().__init__(message)
        self.status = status


def path(api_version: str, namespace: str, *segments: str) -> str:
    return "/".join([group_path(api_version), "namespaces", namespace, *segments])


def group_path(api_version: str) -> str:
    return f"/apis/{api_version}" if "/" in api_version else f"/api/{api_version}"


class Kube:
    def __init__(self, client: ApiClient) -> None:
        self._client = client

    def send(
        self,
        method: str,
        path: str,
        body: Json | None = None,
        content_type: str = "application/json",
        **query: Any,
    ) -> Json:
        request = self._client.param_serialize(
            method,
            path,
            query_params=[(key, value) for key, value in query.items() if value is not None],
            header_params={"Accept": "application/json", "Content-Type": content_type},
            body=body,
            auth_settings=["BearerToken"],
        )
        try:
            response = self._client.call_api(*request, _request_timeout=_TIMEOUTS)
            data = response.response.data
        except (HTTPError, ApiException) as error:
            message = f"the Kubernetes API did not answer ({type(error).__name__})"
            raise KubeError(0, message) from error
        if response.status >= 400:
            raise KubeError(response.status, _message(data))
        answer: Json = json.loads(data)
        return answer

    def find(self, path: str) -> Json | None:
        try:
            return self.send("GET", path)
        except KubeError as error:
            if error.status == 404:
                return None
            raise

    def items(self, path: str, **query: Any) -> Iterator[Json]:
        """A consistent list, a page in memory at a time."""
        while True:
            page = self.send("GET", path, limit=_PAGE, **query)
            yield from page["items"]
            query["continue"] = page["metadata"].get("continue")
            if not query["continue"]:
                return


def _message(data: bytes) -> str:
    try:
        return str(json.loads(data)["message"])
    except (ValueError, KeyError, TypeError):
        return data.decode(errors="replace").strip()[:200]
