"""Marked tenants, paths and passwords, and every place where one must not show."""

import json
import uuid

import psycopg

from cutover_operator import names
from hack.cluster.shell import wait_for
from tests.e2e import steps
from tests.e2e.evidence import NEW_WORKERS, name_of, unresolved_fences, wait_erased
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


def kill_workers_mid_batch(s):
    """The audit table refuses the completion, so the kill lands after the unlinks."""
    s.sql("""
        create or replace function refuse() returns trigger language plpgsql as $$
        declare path text := (select max(storage_path) from public.artifact_deletion_jobs);
            login text := (select max(account_login) from public.installations);
        begin raise 'no audit for % of %', path, login using detail = path || login; end $$;
        create trigger refuse before insert on audit_events for each row execute function refuse()
    """)
    pods = s.wait_pods(NEW_WORKERS, 2)
    files = plant(s, 10)
    wait_erased(files)
    wait_for(lambda: any("settlement_delayed" in s.api.logs(pod) for pod in pods), "the error")
    owners = {worker.split(":")[0] for _, worker in unresolved_fences(s)}
    for pod in pods:
        if name_of(pod) in owners:
            s.cluster.signal_pod(pod, "SIGKILL")
    s.sql("drop trigger refuse on audit_events")
    assert len(unresolved_fences(s)) == len(files)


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
