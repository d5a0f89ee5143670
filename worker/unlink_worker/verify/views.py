"""A report as Markdown. Whatever a user or the application wrote goes into a code span."""

from collections.abc import Iterator

from fence_db.markdown import code, instant, table
from fence_db.observe.erasures import Erased
from fence_db.observe.files import Role
from fence_db.observe.hold_history import Event
from unlink_worker.verify.comparison import STATES, Kind
from unlink_worker.verify.report import Certificate, Hold, Report

_ROLES: dict[Role, str] = {
    "artifact": "Artifacts",
    "queued": "Queued for deletion",
    "erased": "Recorded as erased",
}
_MEANINGS: dict[Kind, str] = {
    "held_but_absent": "Files that a hold keeps, and that are absent",
    "erased_but_present": "Files that are recorded as erased, and are there",
    "symlink": "Paths that are a symlink, or pass through one",
    "wrong_digest": "Files with another size or SHA-256 than their row",
    "unreadable": "Files that could not be looked at",
    "erased_under_hold": "Holds under which a file was erased",
    "maybe_erased_under_hold": "Holds under which a file may have been erased",
}
_LEGEND = (
    "*Absent* is right for an erased file, and otherwise counts files that no hold keeps now. "
    "*Replaced*: a later upload has the path. *Changed*: it was being worked on during this check. "
    "*Different*: it is among the differences."
)
_TIMINGS = {"seen": "{}", "stated": "{}, as its row states", "noticed": "unknown, before {}"}


def markdown(report: Report) -> str:
    return "\n\n".join(_blocks(report))


def _blocks(report: Report) -> Iterator[str]:
    certificate = report.certificate
    yield f"# Certificate for {code(certificate.tenant)}" if certificate else "# Verification"
    found = sum(report.differences.values())
    yield from _verdict(report, found)
    yield (
        f"Database {code(report.database)} and volume {code(report.volume)}, "
        f"as of {instant(report.as_of)}."
    )
    if certificate:
        yield from _holds(certificate)
    yield "## What is there now"
    rows = [[_ROLES[role], *(f"{n[s]:,}" for s in STATES)] for role, n in report.files.items()]
    yield table(["Files", *map(str.capitalize, STATES)], rows)
    yield _LEGEND
    if found:
        yield from _differences(report, found)
    yield "## Limits"
    yield "\n".join(f"- {limit}" for limit in _limits(report))


def _verdict(report: Report, found: int) -> Iterator[str]:
    """Whatever keeps the answer from being a plain yes comes first."""
    certificate = report.certificate
    doubts = {
        "Differences found": found,
        "Absent with no erasure recorded, though no hold keeps them now": sum(
            report.files[role]["absent"] for role in ("artifact", "queued")
        ),
        "Not checked, since their rows are gone": certificate.unchecked if certificate else 0,
    }
    yield from (f"**{doubt}: {count:,}.**" for doubt, count in doubts.items() if count)
    if not any(doubts.values()):
        kept = " Every file on record is there, or was erased outside any hold."
        yield f"**No difference was found.**{kept if certificate else ''}"


def _holds(certificate: Certificate) -> Iterator[str]:
    yield "## Holds"
    if not certificate.holds:
        yield "No hold is recorded."
    for hold in certificate.holds:
        yield f"### Hold {code(hold.placed.hold)}"
        yield _events([hold.placed, hold.ended] if hold.ended else [hold.placed])
        if not hold.ended:
            yield "It is in force."
        yield f"Before it: {_erased(hold.erased_before)}"
        yield f"Under it: {_under(hold)}"
    if certificate.not_placed:
        yield "## Holds that did not come into force"
        yield _events(certificate.not_placed)
    yield "## What was erased"
    yield f"In all: {_erased(certificate.erased)}"


def _events(events: list[Event]) -> str:
    rows = [
        [
            event.event.replace("_", " ").capitalize(),
            _TIMINGS[event.timing].format(instant(event.at)),
            *(code(text or "") or "unknown" for text in (event.tenant, event.by, event.reason)),
        ]
        for event in events
    ]
    return table(["Event", "When", "Login", "Who", "Why"], rows)


def _erased(erased: Erased) -> str:
    if not erased.last_at:
        return "no erasure is recorded."
    size = "size unknown" if erased.bytes is None else f"{erased.bytes:,} bytes"
    return (
        f"{erased.deleted:,} erased ({size}) and {erased.missing:,} found missing, "
        f"the last at {instant(erased.last_at)}."
    )


def _under(hold: Hold) -> str:
    if not hold.jobs:
        return "nothing was erased, by the records of every job and fence."
    return (
        f"**{hold.erased_under:,} erased, and {hold.maybe_erased_under:,} that may have been.** "
        f"The first jobs: {', '.join(map(code, hold.jobs))}."
    )


def _differences(report: Report, found: int) -> Iterator[str]:
    yield "## Differences"
    counts = [[code(kind), _MEANINGS[kind], f"{n:,}"] for kind, n in report.differences.items()]
    yield table(["Kind", "Meaning", "Count"], counts)
    if len(report.listed) < found:
        yield f"The first {len(report.listed):,}:"
    rows = [[code(d.kind), f"{d.record} {code(d.id)}", code(d.path or "")] for d in report.listed]
    columns = 3 if report.certificate else 2
    yield table(["Kind", "Record", "Path"][:columns], (row[:columns] for row in rows))


def _limits(report: Report) -> Iterator[str]:
    if report.was_restored:
        yield "**The database was restored, copied or promoted**, and may have lost records then."
    if report.has_drift:
        yield "**A guard is missing or changed**, so the records may have gaps."
    yield "Contents were checked by SHA-256." if report.digests else "Contents were not checked."
    if report.certificate:
        since = instant(report.certificate.history_complete_since)
        yield f"Of holds before {since}, only what their rows stated then is known."
        yield f"Before {instant(report.gated_at)}, no guard kept a file from being erased."
    else:
        yield "Only a tenant's certificate checks that nothing was erased under a hold."
    yield "Only files that a row names were looked for. Backups and copies were not."
