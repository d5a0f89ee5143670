"""`unlink-worker`. Commands import what they need, so that --help is quick."""

from dataclasses import asdict
from typing import TYPE_CHECKING, Annotated

import typer

from fence_db import terminal
from fence_db.terminal import By, Json, Reason
from unlink_worker import jobs_cli
from unlink_worker.errors import WorkerError
from unlink_worker.verify import cli as verify_cli

if TYPE_CHECKING:
    from unlink_worker.evidence import Evidence, Finding

app = terminal.command_group(
    "Erase the files under ARTIFACT_STORAGE_ROOT that DATABASE_URL has queued, behind fences."
)
fences = terminal.command_group("Show and settle unresolved fences.")
storage = terminal.command_group("Tell the database which volume holds its files.")
app.add_typer(fences, name="fences")
app.add_typer(jobs_cli.app, name="jobs")
app.add_typer(storage, name="storage")
app.add_typer(verify_cli.app)


def _evidence() -> "Evidence":
    from unlink_worker import environment
    from unlink_worker.evidence import Evidence
    from unlink_worker.readiness import require_0104

    db, root = environment.database(), environment.storage()
    require_0104(db)
    return Evidence(db, root)


def _show(evidence: "Evidence", findings: list["Finding"]) -> None:
    left_out = ("token", "worker_id")
    terminal.print_table(
        [{k: v for k, v in finding.shown().items() if k not in left_out} for finding in findings]
    )
    if evidence.volume_problem:
        print(f"\nThe files cannot be judged: {evidence.volume_problem}")


@app.command()
def run(
    until_empty: Annotated[
        bool, typer.Option("--until-empty", help="Exit once no job is due.")
    ] = False,
) -> None:
    """Erase queued files, and serve /metrics, /health/live and /health/ready."""
    from unlink_worker.service import Service

    Service(until_empty=until_empty).run()


@app.command()
def preflight(
    before_prepare: Annotated[
        bool, typer.Option("--before-prepare", help="Only what needs no prepared database.")
    ] = False,
    database: Annotated[
        str | None, typer.Option(metavar="IDENTITY", help="Fail on any other database.")
    ] = None,
    patience: Annotated[
        int, typer.Option(min=0, metavar="SECONDS", help="Wait for the database to answer.")
    ] = 0,
    as_json: Json = False,
) -> None:
    """Check the volume and the database login. Changes nothing."""
    from unlink_worker.preflight import find_problems

    problems = find_problems(before_prepare=before_prepare, identity=database, patience=patience)
    if as_json:
        terminal.print_json({"ok": not problems, "problems": list(map(asdict, problems))})
    else:
        print("\n".join(f"{p.reason}: {p.message}" for p in problems) or "A worker can run here.")
    raise typer.Exit(1 if problems else 0)


@fences.command("list")
def list_fences(
    worker: Annotated[str | None, typer.Option(help="Show each fence of this worker.")] = None,
    as_json: Json = False,
) -> None:
    """Show who owns unresolved fences, and what the evidence says."""
    evidence = _evidence()
    findings = evidence.findings(worker and worker.strip())
    workers = evidence.workers(findings)
    if as_json:
        terminal.print_json({"workers": workers, "fences": [f.shown() for f in findings]})
    elif not findings:
        print("No unresolved fence has that worker id." if worker else "No fence is unresolved.")
    else:
        terminal.print_table([{k: v for k, v in row.items() if k != "host"} for row in workers])
        print()
        if worker:
            _show(evidence, findings)
        else:
            print("Pass --worker to see each fence. `fences settle` settles a stopped worker's.")


@fences.command()
def settle(
    worker: Annotated[str, typer.Option(help="The worker's id, from `fences list`.")],
    by: By,
    reason: Reason,
    stopped: Annotated[
        bool, typer.Option("--stopped", help="You have proof that its process has exited.")
    ] = False,
    yes: Annotated[bool, typer.Option("--yes", help="Settle. Without it, only preview.")] = False,
    as_json: Json = False,
) -> None:
    """Settle a stopped worker's fences from the evidence. Exits 1 if any stays uncertain."""
    evidence = _evidence()
    proof = evidence.prove_stopped(worker.strip(), vouched=stopped)
    findings = evidence.findings(worker.strip())
    left = sum(finding.verdict == "uncertain" for finding in findings)
    settled = evidence.settle(findings, proof, by, reason) if yes else 0
    if as_json:
        shown = [finding.shown() for finding in findings]
        terminal.print_json({"applied": yes, "settled": settled, "left": left, "fences": shown})
    else:
        _show(evidence, findings)
        if yes:
            print(f"\nSettled {settled}; left {left} uncertain. Place any refused hold again.")
        else:
            print(f"\nWould settle {len(findings) - left} and leave {left}. Pass --yes to do it.")
    raise typer.Exit(1 if yes and left else 0)


@storage.command()
def adopt(
    replace: Annotated[
        bool, typer.Option("--replace", help="Even if the database or the root has another marker.")
    ] = False,
    no_uploads: Annotated[
        bool, typer.Option("--no-uploads", help="New artifacts are stored elsewhere, not here.")
    ] = False,
    forget_mounts: Annotated[
        bool,
        typer.Option("--forget-mounts", help="The mounts below the root are right as they are."),
    ] = False,
    skip_unreadable: Annotated[
        bool, typer.Option("--skip-unreadable", help="No artifact lies where it cannot look.")
    ] = False,
) -> None:
    """Mark this root as the database's volume, and search it for symlinks."""
    from fence_db.protocol import volumes
    from unlink_worker import counts, environment, marker, survey, witness
    from unlink_worker.newer import NewerFiles
    from unlink_worker.uploads import Uploads

    db, root = environment.database(), environment.storage()
    root.load_parts(db)
    witness.notice_restore(db, root)
    # It refuses a merged copy, which must happen before the marker changes.
    highest = max(counts.as_found(root).values())
    if not no_uploads:
        Uploads(root).require(db, None)
    was_anothers = replace and witness.doubt_if_anothers(db, root, highest)
    volume = marker.adopt(db, root, replace=replace)
    volumes.expect_uploads(db, volume, expected=not no_uploads)
    word: volumes.Mounts = "all" if forget_mounts else "right"
    newer = NewerFiles(db, root)
    survey.Search(root, newer, skip_unreadable).run(db, volume, word)
    root.load_parts(db)
    has_paused = replace and witness.accept(db, root, volume)
    witness.stamp(db, root, volume)
    print("The database knows this volume.")
    if has_paused:
        print(
            "It is older than the last one, so it cannot show whether the database was restored "
            "too. Deletion is paused: check that no hold was lost, then resume with --restored. "
            "Workers will list each erased file that is back, in `jobs list --cause file_returned`."
        )
    elif was_anothers:
        print(
            "It was another database's, which may have known owners that this one lacks. Deletion "
            "is paused: check the holds, then resume with --restored."
        )
    newer.end(volume)


def main() -> None:
    terminal.run(app, WorkerError)
