"""A small Kubernetes client over plain dicts, which shares no code with the operator it checks."""

import base64
import copy
import json
import ssl
import tempfile
import time
from contextlib import contextmanager
from pathlib import Path
from urllib.parse import urlencode

import urllib3
import yaml

TIMEOUT = 180


class ApiError(Exception):
    def __init__(self, status, message):
        super().__init__(f"{status}: {message}")
        self.status, self.message = status, message


class Api:
    def __init__(self, kubeconfig):
        config = yaml.safe_load(Path(kubeconfig).read_text())
        cluster, user = config["clusters"][0]["cluster"], config["users"][0]["user"]
        context = ssl.create_default_context(
            cadata=base64.b64decode(cluster["certificate-authority-data"]).decode()
        )
        with tempfile.NamedTemporaryFile() as identity:
            for part in "client-certificate-data", "client-key-data":
                identity.write(base64.b64decode(user[part]))
            identity.flush()
            context.load_cert_chain(identity.name)
        self.server = cluster["server"]
        self.namespace = None
        self._pool = urllib3.PoolManager(ssl_context=context, maxsize=16, timeout=120)
        self._impersonation = []
        self._resources = {}

    def within(self, namespace):
        other = copy.copy(self)
        other.namespace = namespace
        return other

    def with_identity(self, source):
        other = copy.copy(self)
        other._pool = source._pool
        return other

    def acting_as(self, user, *groups):
        other = copy.copy(self)
        other._impersonation = [("Impersonate-User", user)]
        other._impersonation += [("Impersonate-Group", group) for group in groups]
        return other

    def get(self, kind, name):
        return self.request("GET", self._path(kind, name)).json()

    def find(self, kind, name):
        with _unless_missing():
            return self.get(kind, name)
        return None

    def list(self, kind, labels=None, fields=None):
        listed = self.request("GET", self._path(kind), _selectors(labels, fields)).json()
        # Kubernetes 1.30 leaves the field out of an empty list of admission policies.
        return listed.get("items", [])

    def create(self, body, dry_run=False):
        path = self._path(body["kind"], namespace=body["metadata"].get("namespace"))
        query = {"fieldValidation": "Strict", "dryRun": "All" if dry_run else None}
        return self.request("POST", path, query, body).json()

    def apply(self, body):
        metadata = body["metadata"]
        path = self._path(body["kind"], metadata["name"], metadata.get("namespace"))
        query = {"fieldManager": "tests", "force": "true"}
        return self.request("PATCH", path, query, body, "application/apply-patch+yaml").json()

    def patch(self, kind, name, change, subresource=None):
        """A list is a JSON patch, a dict a merge patch."""
        path = self._path(kind, name) + (f"/{subresource}" if subresource else "")
        style = "merge" if isinstance(change, dict) else "json"
        return self.request("PATCH", path, {}, change, f"application/{style}-patch+json").json()

    def delete(self, kind, name, grace=None, labels=None, fields=None):
        """With no name, deletes every object of the kind."""
        query = {"gracePeriodSeconds": grace, "propagationPolicy": "Background"}
        query |= _selectors(labels, fields)
        return self.request("DELETE", self._path(kind, name), query).json()

    def discard(self, kind, name, grace=None):
        """Delete it if it is there."""
        with _unless_missing():
            self.delete(kind, name, grace)

    def logs(self, pod, **query):
        return self.request("GET", f"{self._path('Pod', _name(pod))}/log", query).data.decode()

    def proxy(self, pod, port, path):
        """GET a path from a pod's port."""
        target = self._path("Pod", f"{_name(pod)}:{port}")
        return self.request("GET", f"{target}/proxy/{path.lstrip('/')}").data.decode()

    def watch(self, kind, labels=None, timeout=TIMEOUT, *, fields=None, since=None):
        """Yield (event type, object): what exists now, unless `since` a version, then changes."""
        query = _selectors(labels, fields)
        query |= {"watch": "true", "timeoutSeconds": timeout, "resourceVersion": since}
        response = self.request(
            "GET", self._path(kind), query, preload_content=False, timeout=timeout + 60
        )
        try:
            for line in response:
                event = json.loads(line)
                if event["type"] == "ERROR":
                    raise ApiError(event["object"]["code"], event["object"]["message"])
                yield event["type"], event["object"]
        finally:
            response.close()

    def states(self, kind, name=None, labels=None, timeout=TIMEOUT):
        """Yield the matching objects as they are now, and again after each change."""
        deadline = time.monotonic() + timeout
        fields = name and {"metadata.name": name}
        # The server ends a watch early when the definition of its kind changes.
        while (left := round(deadline - time.monotonic())) > 0:
            listed = self.request("GET", self._path(kind), _selectors(labels, fields)).json()
            found = {body["metadata"]["uid"]: body for body in listed["items"]}
            yield [*found.values()]
            since = listed["metadata"]["resourceVersion"]
            for event, body in self.watch(kind, labels, left, fields=fields, since=since):
                found[body["metadata"]["uid"]] = body
                if event == "DELETED":
                    del found[body["metadata"]["uid"]]
                yield [*found.values()]

    def wait_all(self, kind, predicate, name=None, labels=None, *, timeout=TIMEOUT, what=None):
        """The matching objects, once `predicate` holds for the list of them."""
        for found in self.states(kind, name, labels, timeout):
            if predicate(found):
                return found
        raise TimeoutError(f"waited {timeout} s for {what or f'{kind} {name or labels}'}")

    def wait(self, kind, predicate, name=None, labels=None, **options):
        """The first matching object for which `predicate` holds."""
        matches = []

        def any_matches(found):
            matches.extend(filter(predicate, found))
            return matches

        self.wait_all(kind, any_matches, name, labels, **options)
        return matches[0]

    def request(self, method, path, query=None, body=None, media="application/json", **options):
        headers = urllib3.HTTPHeaderDict([("Content-Type", media), *self._impersonation])
        headers.extend(options.pop("headers", {}))
        given = {name: value for name, value in (query or {}).items() if value is not None}
        response = self._pool.request(
            method,
            f"{self.server}{path}?{urlencode(given)}",
            body=None if body is None else json.dumps(body),
            headers=headers,
            **options,
        )
        if response.status >= 400:
            try:
                message = response.json()["message"]
            except (ValueError, KeyError):
                message = response.data.decode()
            raise ApiError(response.status, message)
        return response

    def _path(self, kind, name=None, namespace=None):
        if kind not in self._resources:
            self._discover()
        if kind not in self._resources:
            raise ApiError(404, f"the cluster has no kind {kind}")
        prefix, resource = self._resources[kind]
        namespace = namespace or self.namespace
        if namespace and resource["scope"] == "Namespaced":
            prefix += f"/namespaces/{namespace}"
        return f"{prefix}/{resource['resource']}" + (f"/{name}" if name else "")

    def _discover(self):
        accept = "application/json;g=apidiscovery.k8s.io;v=v2;as=APIGroupDiscoveryList"
        for root in "/api", "/apis":
            for group in self.request("GET", root, headers={"Accept": accept}).json()["items"]:
                for version in group["versions"]:
                    parts = root, group["metadata"].get("name"), version["version"]
                    for resource in version.get("resources", []):
                        entry = "/".join(filter(None, parts)), resource
                        self._resources.setdefault(resource["responseKind"]["kind"], entry)


def condition(resource, name):
    """Whether the object has this condition, and it is true."""
    conditions = resource.get("status", {}).get("conditions") or []
    return any(each["type"] == name and each["status"] == "True" for each in conditions)


def is_ready(pod):
    return condition(pod, "Ready") and "deletionTimestamp" not in pod["metadata"]


@contextmanager
def _unless_missing():
    try:
        yield
    except ApiError as error:
        if error.status != 404:
            raise


def _name(pod):
    return pod if isinstance(pod, str) else pod["metadata"]["name"]


def _selectors(labels, fields):
    def joined(selector):
        if isinstance(selector, dict):
            return ",".join(f"{name}={value}" for name, value in selector.items())
        return selector

    return {"labelSelector": joined(labels), "fieldSelector": joined(fields)}
