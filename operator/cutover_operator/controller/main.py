"""Starts the operator. kopf runs the watches, and its handlers do nothing but wake the loops."""

import logging
import threading
from collections.abc import Callable
from typing import Any

import aiohttp
import kopf

from cutover_operator import names
from cutover_operator.cluster.client import Kube, relax
from cutover_operator.controller import monitoring
from cutover_operator.controller.fleet import Fleet
from cutover_operator.resources.base import Json


def run(kube: Kube, namespaces: list[str], *, two_people: bool, port: int) -> None:
    """Blocks until SIGTERM. No namespaces means all of them."""
    logging.basicConfig(level=logging.INFO, format="%(asctime)s %(levelname)s %(message)s")
    logging.getLogger("kopf").setLevel(logging.WARNING)
    logging.getLogger("urllib3").setLevel(logging.ERROR)
    fleet, started = Fleet(kube, two_people), threading.Event()
    monitoring.serve(fleet, port, started)

    registry = kopf.OperatorRegistry()

    @kopf.on.login(registry=registry)
    async def login(**_: Any) -> kopf.AiohttpSession:
        return _session(kube)

    _watch(registry, names.API_VERSION, names.CUTOVERS, fleet.on_cutover)
    _watch(registry, names.API_VERSION, names.SIGNOFFS, fleet.on_signoff)
    _watch(registry, "v1", "pods", fleet.on_pod)
    _watch(registry, "apps/v1", "deployments", fleet.on_deployment)
    kopf.run(
        registry=registry,
        settings=_settings(),
        namespaces=namespaces,
        clusterwide=not namespaces,
        # Every write is a compare-and-swap, so two operators need not know of each other.
        standalone=True,
        identity=names.FIELD_MANAGER,  # type: ignore[arg-type]
        ready_flag=started,
    )


def _watch(
    registry: kopf.OperatorRegistry,
    api_version: str,
    plural: str,
    notice: Callable[[Json, bool], None],
) -> None:
    async def handler(event: Any, **_: Any) -> None:
        notice(event["object"], event["type"] == "DELETED")

    kopf.on.event(api_version, plural, id=plural, registry=registry)(handler)


def _settings() -> kopf.OperatorSettings:
    settings = kopf.OperatorSettings()
    settings.scanning.disabled = True
    settings.posting.enabled = False
    # kopf strips its own finalizer from what it watches, and the default is shared with others.
    settings.persistence.finalizer = f"{names.GROUP}/unused"
    settings.networking.connect_timeout = 5
    settings.networking.request_timeout = 60
    settings.watching.server_timeout = 300
    settings.watching.client_timeout = 330
    # kopf holds a page of full objects, and a task for each, several times over.
    settings.watching.chunk_size = 50
    settings.queueing.idle_timeout = 0.1
    return settings


def _session(kube: Kube) -> kopf.AiohttpSession:
    configuration = kube.settings
    header = configuration.auth_settings().get("BearerToken", {}).get("value") or ""
    info = kopf.ConnectionInfo(
        server=configuration.host,
        ca_path=configuration.ssl_ca_cert,
        insecure=not configuration.verify_ssl,
        token=header.rpartition(" ")[2] or None,
        certificate_path=configuration.cert_file,
        private_key_path=configuration.key_file,
    )
    connector = aiohttp.TCPConnector(limit=0, ssl=relax(info.as_ssl_context()))
    session = aiohttp.ClientSession(connector=connector, headers=info.as_http_headers())
    return kopf.AiohttpSession(server=info.server, aiohttp_session=session)
