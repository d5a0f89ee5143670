"""Writes docs/status.svg from a real cutover on kind: `python -m hack.status_picture`."""

import io
from datetime import UTC, datetime

from rich.console import CONSOLE_SVG_FORMAT, Console

from cutover_operator.cli.views import status as status_view
from cutover_operator.resources.cutover import DeletionCutover
from hack.cluster.lifecycle import shared_cluster
from hack.cluster.shell import REPOSITORY
from tests.e2e import steps
from tests.support.scenario import open_stage

# Rich's template fetches its font from a CDN.
_FONTS = slice(CONSOLE_SVG_FORMAT.index("@font-face"), CONSOLE_SVG_FORMAT.index(".{unique_id}-"))
_TEMPLATE = CONSOLE_SVG_FORMAT.replace(CONSOLE_SVG_FORMAT[_FONTS], "")


def draw(console, body):
    console.print("$ kubectl cutover status artifacts", style="bold")
    console.print(status_view.render(DeletionCutover.model_validate(body), datetime.now(UTC)))


def has_one_pod_left(status):
    reasons = [blocker["reason"] for blocker in status.get("blockers", [])]
    return reasons == ["PodStillRunning"] and any("proof" in pod for pod in status["pods"])


def has_a_rate(status):
    return status.get("phase") == "Active" and "filesPerSecond" in status.get("deletion", {})


def main():
    console = Console(record=True, width=100, file=io.StringIO(), highlight=False)
    with shared_cluster() as cluster, open_stage(cluster) as stage, stage.scenario("app") as s:
        first, second = steps.start_old(s, replicas=2, stubborn=True)
        s.api.create(s.cutover())
        s.approve()
        s.wait_blocker("PodStillRunning")
        steps.kill(s, first)
        draw(console, s.wait_status(has_one_pod_left))
        steps.kill(s, second)
        console.print()
        draw(console, s.wait_status(has_a_rate))
    console.save_svg(REPOSITORY / "docs/status.svg", title="kubectl cutover", code_format=_TEMPLATE)


if __name__ == "__main__":
    main()
