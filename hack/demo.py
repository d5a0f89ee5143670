"""A whole cutover on kind, driven by the commands that a user would type."""

import os
import subprocess
import time

import psycopg
from rich.console import Console

from cutover_operator import names
from hack.cluster.lifecycle import shared_cluster
from hack.cluster.shell import as_program, wait_for
from tests.support import application, logins
from tests.support.scenario import manifests, open_stage

METRICS = ("unlink_fence", "unlink_jobs_total", "unlink_backlog_jobs", "unlink_deferred_jobs")
APPLY_ROLES = 'fence-db roles | psql --quiet "$DATABASE_URL"'

console = Console(highlight=False, markup=False, soft_wrap=True)


def show(scenario):
    console.rule("1. Old workers purge files, and nothing stops them racing a hold")
    use_separate_logins(scenario)
    queued = scenario.seed("acme", jobs=5000)
    scenario.start_old_workers()
    type_in(scenario, "kubectl get pods")
    wait_for(lambda: left(queued) < len(queued), "old workers to erase a file")
    for _ in range(3):
        report("acme", queued)
        time.sleep(1)

    console.rule("2. Describe the cutover, and read its plan")
    init = (
        f"kubectl cutover init deploy/worker --image {scenario.stage.image} --no-external-hosts "
        "--secret logins:worker --migration-secret logins:migrator"
    )
    type_in(scenario, "fence-db rehearse", "migrator")
    type_in(scenario, f"{init} | kubectl apply -f -", "release-manager")
    scenario.wait_blocker("SignoffMissing")
    type_in(scenario, "kubectl cutover plan artifacts", "release-manager")

    console.rule("3. Two people sign it")
    for kind, user in ("release", "release-manager"), ("security", "security-officer"):
        # Signing shows the plan again.
        type_in(scenario, f"kubectl cutover sign artifacts {kind} --yes 2>&1 | tail -n 2", user)

    console.rule("4. The database is prepared, and a DBA grants on what that has made")
    console.print(scenario.wait_blocker("DatabaseRefused")["message"])
    type_in(scenario, APPLY_ROLES, "dba")
    type_in(scenario, "fence-db rehearse", "migrator")

    console.rule("5. Old workers are proven stopped, 0104 commits, new workers start")
    scenario.wait_status(lambda status: status.get("lockedAt"))
    type_in(scenario, "kubectl cutover status artifacts --watch --timeout 5m")
    type_in(scenario, "kubectl get pods")

    console.rule("6. A hold is placed")
    scenario.seed("Globex", jobs=0)
    hold = "kubectl cutover hold place artifacts globex --reason 'Litigation is pending'"
    type_in(scenario, hold, "responder")

    console.rule("7. The application applies its later migrations while new workers erase")
    console.print("It queues 200 deletions for Globex, and 30,000 for initech.")
    held, free = scenario.seed("Globex", jobs=200), scenario.seed("initech", jobs=30_000)
    wait_for(lambda: not all(file.exists() for file in free[:50]), "erasing", interval=0.01)
    with psycopg.connect(scenario.owner_url, autocommit=True) as owner:
        application.apply_later(owner)
        logins.grant_to_application(owner)
    console.print(f"Applied {', '.join(application.LATER)}.")
    assert report("initech", free)
    console.print("Workers may not read the new tables yet, so they begin no fence and say why:")
    pod = scenario.api.list("Pod", names.pod_labels("artifacts", "worker"))[0]["metadata"]["name"]
    wait_for(lambda: "permission denied" in scenario.kubectl("logs", pod).stdout, "the cause")
    type_in(scenario, f"kubectl logs {pod} | grep 'permission denied' | tail -n 1")
    type_in(scenario, APPLY_ROLES, "dba")

    console.rule("8. The queue drains by itself, and the hold keeps its tenant's files")
    wait_for(lambda: not report("initech", free), "the queue to drain", interval=2)
    due = "select from artifact_deletion_jobs where status <> 'completed' and available_at <= now()"
    wait_for(lambda: not scenario.sql(due), "every job to be taken up")
    assert (report("acme", queued), report("Globex", held)) == (0, len(held))

    console.rule("9. Live metrics")
    for pod in scenario.wait_pods(names.pod_labels("artifacts", "worker"), 2):
        console.print(f"{pod['metadata']['name']}:{names.WORKER_PORT}/metrics", style="bold")
        for line in scenario.api.proxy(pod, names.WORKER_PORT, "metrics").splitlines():
            if line.startswith(METRICS):
                console.print(f"  {line}")


def use_separate_logins(scenario):
    """The application, the workers and the migrator each have their own. None is a superuser.

    They reach the database by a short Service name.
    """
    stage, database = scenario.stage, scenario.database
    with stage.postgres.connect(database, "owner") as owner:
        logins.grant_to_application(owner)
    with stage.postgres.connect(database, "dba") as dba:
        logins.apply_roles(dba)
    host = scenario.add_service()
    web = {"DATABASE_URL": stage.postgres.url(database, "web", host)}
    scenario.api.patch("Secret", manifests.SECRET, {"stringData": web})
    ours = {login: stage.postgres.url(database, login, host) for login in ("worker", "migrator")}
    scenario.api.create(manifests.manifest("v1", "Secret", "logins", stringData=ours))


def type_in(scenario, line, user=None):
    """`user` is a user of the cluster, or a login of the database."""
    console.print(f"\n{user or ''}$ {line}", style="bold cyan")
    if user in ("dba", "migrator"):
        postgres = scenario.stage.postgres
        env = os.environ | scenario.env() | {"DATABASE_URL": postgres.url(scenario.database, user)}
        env["PATH"] += f":{postgres.bin}"
    else:
        env = os.environ | scenario.env(user)
    subprocess.run(["bash", "-o", "pipefail", "-c", line], env=env, check=True)


def left(files):
    return sum(file.exists() for file in files)


def report(tenant, files):
    count = left(files)
    console.print(f"{tenant}: {count} of {len(files)} queued files are still on the volume")
    return count


def main():
    with shared_cluster() as cluster, open_stage(cluster) as stage, stage.scenario("demo") as demo:
        show(demo)


if __name__ == "__main__":
    as_program(main)
