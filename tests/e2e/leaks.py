"""Marked tenants, paths and passwords, and every place where one must not show."""

import json
import uuid

import psycopg

from cutover_operator import names
from tests.e2e import steps
from tests.e2e.evidence import NEW_WORKERS
from tests.support import seed

TENANT, PATH, PASSWORD = "zz-marked-tenant", "zz-marked-path", "zz-marked-password"


def use_marked_login(scenario):
    login, postgres = f"{scenario.database}_login", scenario.stage.postgres
    scenario.sql(f"create role {login} login password '{PASSWORD}' in role owner")
    scenario.pod_url = postgres.url(
        scenario.database, login, scenario.cluster.host_address, PASSWORD
    )
    steps.point_secret_at(scenario, scenario.pod_url)


def plant(scenario, count, as_directories=False):
    """Queue marked paths for the marked tenant. A directory makes its job fail."""
    paths = [f"{PATH}/{PATH}-{uuid.uuid4()}" for _ in range(count)]
    seed.write_files(
        scenario.volume, [f"{path}/file" if as_directories else path for path in paths]
    )
    scenario.open_volume()
    with psycopg.connect(scenario.url) as connection:
        [tenant] = seed.add_tenants(connection, [TENANT])
        for path in paths:
            seed.add_job(connection, tenant, path)
    return [scenario.volume / path for path in paths]


def everything_shown(scenario, prometheus):
    api, operator = scenario.api, scenario.operator
    workers = api.list("Pod", NEW_WORKERS)
    restarted = [pod for pod in workers if pod["status"]["containerStatuses"][0]["restartCount"]]
    logs = [operator.logs(), *map(api.logs, workers)]
    logs += [api.logs(pod, previous="true") for pod in restarted]
    metrics = [api.proxy(pod, names.WORKER_PORT, "metrics") for pod in workers]
    metrics += [operator.api.proxy(pod, 8080, "metrics") for pod in operator.pods()]
    kinds = "DeletionCutover", "CutoverSignoff", "LimitRange", "Deployment", "Job", "Pod"
    reports = [["plan"], ["status"], ["status", "-o", "markdown"]]
    return {
        "logs": "\n".join(logs),
        "metrics": "\n".join(metrics),
        "series ever scraped": json.dumps(
            prometheus.get("series", **{"match[]": '{__name__=~".+"}'})
        ),
        "events": json.dumps(api.list("Event")),
        "objects": json.dumps([api.list(kind) for kind in kinds]),
        "reports": "".join(scenario.run("cutover", *each, "artifacts").stdout for each in reports),
    }
