"""A whole cutover on kind, driven by the commands that a user would type."""

import os
import subprocess
import time

from rich.console import Console

from cutover_operator import names
from tests.support.cluster.lifecycle import shared_cluster
from tests.support.cluster.shell import as_program, wait_for
from tests.support.scenario import open_stage

METRICS = ("unlink_fence", "unlink_jobs_total", "unlink_backlog_jobs", "unlink_deferred_jobs")

console = Console(highlight=False, markup=False, soft_wrap=True)


def show(scenario):
    console.rule("1. Old workers purge files, and nothing stops them racing a hold")
    queued = scenario.seed("acme", jobs=5000)
    scenario.start_old_workers()
    type_in(scenario, "kubectl get pods")
    wait_for(lambda: left(queued) < len(queued), "old workers to erase a file")
    for _ in range(3):
        report("acme", queued)
        time.sleep(1)

    console.rule("2. Describe the cutover, and read its plan")
    init = f"kubectl cutover init deploy/worker --image {scenario.stage.image} --no-external-hosts"
    type_in(scenario, f"{init} | kubectl apply -f -", "release-manager")
    scenario.wait_blocker("SignoffMissing")
    type_in(scenario, "kubectl cutover plan artifacts", "release-manager")

    console.rule("3. Two people sign it")
    for kind, user in ("release", "release-manager"), ("security", "security-officer"):
        # Signing shows the plan again.
        type_in(scenario, f"kubectl cutover sign artifacts {kind} --yes 2>&1 | tail -n 2", user)

    console.rule("4. Old workers are proven stopped, 0104 commits, new workers start")
    type_in(scenario, "kubectl cutover status artifacts --watch --timeout 5m")
    type_in(scenario, "kubectl get pods")

    console.rule("5. New workers drain the queue")
    wait_for(lambda: not report("acme", queued), "the queue to drain", interval=1)

    console.rule("6. A hold keeps its tenant's files")
    scenario.seed("globex", jobs=0)
    hold = "kubectl cutover hold place artifacts globex --reason 'Litigation is pending'"
    type_in(scenario, hold, "responder")
    console.print("The application now queues 200 deletions each for globex and initech.")
    held, free = scenario.seed("globex", jobs=200), scenario.seed("initech", jobs=200)
    due = "select from artifact_deletion_jobs where status <> 'completed' and available_at <= now()"
    wait_for(lambda: not scenario.sql(due), "every job to be taken up")
    kept = report("globex", held), report("initech", free)
    assert kept == (len(held), 0)

    console.rule("7. Live metrics")
    for pod in scenario.wait_pods(names.pod_labels("artifacts", "worker"), 2):
        console.print(f"{pod['metadata']['name']}:{names.WORKER_PORT}/metrics", style="bold")
        for line in scenario.api.proxy(pod, names.WORKER_PORT, "metrics").splitlines():
            if line.startswith(METRICS):
                console.print(f"  {line}")


def type_in(scenario, line, user=None):
    console.print(f"\n{user or ''}$ {line}", style="bold cyan")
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
