"""What the database alone can show of its cutovers."""

from dataclasses import dataclass
from datetime import datetime

from fence_db.connection import Database, Rows
from fence_db.markdown import code, instant, table

_GATE = "select identity, gated_at, now() from deletion_cutover.state"
_REPORTS = """
    select owner as cutover, recorded_at, markdown, facts from deletion_cutover.cutover_reports
    order by recorded_at
"""
_IMAGES = "select at, owner as cutover, image from deletion_cutover.worker_images order by at"
_MIGRATIONS = """
    select applied_at, version, checksum from deletion_cutover.migrations order by version
"""
_PAUSES = """
    select at, action, actor, reason from deletion_cutover.pause_log where tenant is null
    order by at
"""
_LAST_IMAGE = """
    select image from deletion_cutover.worker_images join deletion_cutover.state using (owner)
    order by at desc limit 1
"""


@dataclass(frozen=True)
class Evidence:
    database: str
    gated_at: datetime
    made_at: datetime
    reports: Rows
    images: Rows
    migrations: Rows
    pauses: Rows


def read(db: Database) -> Evidence:
    return Evidence(*db.one(_GATE), *map(db.run, (_REPORTS, _IMAGES, _MIGRATIONS, _PAUSES)))


def last_image(db: Database) -> str | None:
    """That of the cutover which owns the database now."""
    return next((str(row.image) for row in db.run(_LAST_IMAGE)), None)


def as_json(found: Evidence) -> dict[str, object]:
    return {
        name: [row._asdict() for row in value] if isinstance(value, list) else value
        for name, value in vars(found).items()
    }


def as_markdown(found: Evidence) -> str:
    sections = {
        "Workers' images": _table(["Since", "Cutover", "Image"], found.images),
        "Pauses of all deletion": _table(["Time", "Action", "By", "Reason"], found.pauses),
        "Migrations": _table(["Applied", "Migration", "Checksum"], found.migrations),
    }
    reports = [report.markdown for report in found.reports] or [
        "No cutover has stored a report. `fence-db migrate` stores none, and a cutover that was "
        "made by release 0.1.0 stores its own when the operator is upgraded."
    ]
    return "\n\n".join(
        [
            f"# Evidence from database {code(found.database)}",
            f"Made at {instant(found.made_at)} from the database alone. Times are UTC. "
            f"The gate committed at {instant(found.gated_at)}.",
            *(f"## {title}\n\n{body}" for title, body in sections.items()),
            *reports,
        ]
    )


def _table(header: list[str], rows: Rows) -> str:
    return table(header, ([instant(at), *(code(c or "") for c in cells)] for at, *cells in rows))
