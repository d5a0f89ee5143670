"""`unlink-worker jobs`: seeing the jobs that wait or were given up, and ending their wait."""

from collections.abc import Callable, Sequence
from typing import TYPE_CHECKING, Annotated, Any

import typer

from fence_db import terminal
from fence_db.terminal import By, Json, Only, Reason, Word
from unlink_worker.errors import WorkerError

if TYPE_CHECKING:
    from fence_db.connection import Database
    from fence_db.protocol.waiting import Decision

app = terminal.command_group("Show the jobs that wait or were given up, and end their wait.")

_CAUSE = typer.Option(help="A cause, from `jobs list`.")
Cause = Annotated[str, _CAUSE]
Yes = Annotated[bool, typer.Option("--yes", help="Do it. Without this, only count.")]

_MEANINGS = {
    "restored-whole": "every table of both schemas came from one dump, copy or pg_upgrade, which "
    "was not made between a partial restore and its resume, and the application wrote nothing "
    "until it had ended",
    "owners-lost": "files may be erased although a restore may have lost a held owner of theirs",
    "times-lost": "no file is an upload that lost its row to a restore, whatever its time says",
}


def _database() -> "Database":
    from unlink_worker import environment
    from unlink_worker.readiness import require_0104

    db = environment.database()
    require_0104(db)
    return db


@app.command("list")
def list_jobs(
    cause: Annotated[str | None, _CAUSE] = None,
    limit: Annotated[int, typer.Option(min=1, help="With --cause: how many jobs.")] = 100,
    as_json: Json = False,
) -> None:
    """Count the jobs by cause. With --cause, show the oldest of them."""
    from itertools import chain, islice

    from fence_db.protocol import waiting

    db = _database()
    if cause is None:
        key, rows = "causes", [row._asdict() for row in waiting.causes(db)]
    else:
        jobs = chain.from_iterable(waiting.pages(db, cause.strip(), None, given_up_too=True))
        key, rows = "jobs", [job._asdict() for job in islice(jobs, limit)]
        for row in rows:
            del row["path"]
    if as_json:
        terminal.print_json({key: rows})
    elif rows:
        terminal.print_table(rows)
    else:
        print("No job waits or was given up" + (" for that cause." if cause else "."))


@app.command()
def retry(
    cause: Cause, by: By, reason: Reason, only: Only = None, yes: Yes = False, as_json: Json = False
) -> None:
    """Make jobs due now, with all their attempts. Holds and every other check still apply."""
    _decide(_database(), "retried", cause, only, by, reason, yes, as_json)


@app.command()
def dismiss(
    cause: Cause, by: By, reason: Reason, only: Only = None, yes: Yes = False, as_json: Json = False
) -> None:
    """Give up jobs that wait, or dead letters. Their files stay, and are not recorded as erased."""
    _decide(_database(), "dismissed", cause, only, by, reason, yes, as_json)


@app.command()
def confirm_missing(
    by: By, reason: Reason, only: Only = None, yes: Yes = False, as_json: Json = False
) -> None:
    """Vouch that the files of `file_missing` jobs went earlier. One that is there is left out."""
    from unlink_worker import environment
    from unlink_worker.readiness import require_volume_in_use

    db, storage = _database(), environment.storage()

    def still_absent(jobs: Sequence[Any]) -> list[Any]:
        storage.load_parts(db)
        absent = [job for job in jobs if storage.look(job.path) in ("absent", "no_directory")]
        require_volume_in_use(db, storage)
        return absent

    _decide(db, "confirmed_missing", "file_missing", only, by, reason, yes, as_json, still_absent)


@app.command()
def vouch(word: Word, by: By, reason: Reason, yes: Yes = False, as_json: Json = False) -> None:
    """End the doubt that a restore has cast on all files: `partial_restore`, or `file_newer`."""
    from fence_db.protocol import restores, waiting

    db, cause = _database(), restores.cause_ended_by(word)
    jobs = sum(row.jobs for row in waiting.causes(db) if row[:2] == (cause, "available"))
    if yes:
        restores.vouch(db, word, by, reason)
    if as_json:
        terminal.print_json({"applied": yes, "jobs": jobs, "left": 0})
    else:
        print(f"You say that {_MEANINGS[word]}. Jobs that wait as {cause}: {jobs}.")
        print("They are due again." if yes else "Pass --yes to say so.")


def _decide(
    db: "Database",
    decision: "Decision",
    cause: str,
    only: list[str] | None,
    by: str,
    reason: str,
    yes: bool,
    as_json: bool,
    choose: Callable[[Sequence[Any]], list[Any]] = list,
) -> None:
    from fence_db.protocol import audit, waiting

    cause, ids = cause.strip(), only and [job.strip().lower() for job in only]
    found = decided = 0
    for jobs in waiting.pages(db, cause, ids, given_up_too=decision != "confirmed_missing"):
        chosen = [job.id for job in choose(jobs)]
        found += len(jobs)
        decided += waiting.decide(db, decision, chosen, cause, by, reason) if yes else len(chosen)
    if not found:
        raise WorkerError("NoJobs", "no such job waits for that cause; see `jobs list`")
    left = (len(set(ids)) if ids else found) - decided
    if yes:
        audit.write_owed(db)
    if as_json:
        terminal.print_json({"applied": yes, "jobs": decided, "left": left})
    elif yes:
        print(f"Jobs {decision.replace('_', ' ')}: {decided}. Left as they were: {left}.")
    else:
        print(f"Would change {decided} and leave {left}. Pass --yes to do it.")
    raise typer.Exit(1 if yes and left else 0)
