"""What `fence-db` and `unlink-worker` share on the command line."""

import json
import sys
from collections.abc import Callable, Mapping, Sequence
from datetime import UTC, datetime
from typing import Annotated, Literal

import typer

from fence_db.errors import DatabaseError
from fence_db.facts import LONGEST_REASON


def _text(longest: int, *, optional: bool = False) -> Callable[[str | None], str | None]:
    def clean(typed: str | None) -> str | None:
        text = (typed or "").strip()
        if len(text) > longest or not (text or optional):
            raise typer.BadParameter(f"it takes {'up' if optional else 1} to {longest} characters")
        return text or None

    return clean


By = Annotated[str, typer.Option(help="Who does this, for the record.", callback=_text(256))]
Reason = Annotated[str, typer.Option(help="Why, for the record.", callback=_text(LONGEST_REASON))]
OptionalReason = Annotated[
    str | None,
    typer.Option(help="Why, for the record.", callback=_text(LONGEST_REASON, optional=True)),
]
Restored = Annotated[
    bool, typer.Option("--restored", help="The database was restored, and its holds are checked.")
]
Word = Annotated[
    Literal["restored-whole", "owners-lost", "times-lost"],
    typer.Argument(help="What you say of the last restore. Without --yes, it is spelled out."),
]
Only = Annotated[
    list[str] | None, typer.Option("--job", metavar="ID", help="Only this job. May be repeated.")
]
Json = Annotated[bool, typer.Option("--json", help="Print JSON.")]


def command_group(purpose: str) -> typer.Typer:
    # Rich's help is slow to import, and its tracebacks show local variables, the URL among them.
    return typer.Typer(
        help=purpose, no_args_is_help=True, rich_markup_mode=None, pretty_exceptions_enable=False
    )


def run(app: typer.Typer, *expected: type[Exception]) -> None:
    errors: tuple[type[Exception], ...] = (DatabaseError, *expected)
    try:
        app()
    except errors as error:
        sys.exit(f"error: {error}")


def spell(value: object) -> str:
    if isinstance(value, datetime):
        return value.astimezone(UTC).isoformat(timespec="milliseconds").replace("+00:00", "Z")
    return "-" if value is None else str(value)


def print_json(value: object) -> None:
    print(json.dumps(value, default=spell))


def print_table(rows: Sequence[Mapping[str, object]]) -> None:
    """Never wraps or cuts, so that an id can be copied. Control characters are shown escaped."""
    if not rows:
        return
    lines = [[name.upper() for name in rows[0]]]
    lines += [[_printable(spell(value)) for value in row.values()] for row in rows]
    widths = [max(map(len, column)) for column in zip(*lines, strict=True)]
    for line in lines:
        print("  ".join(map(str.ljust, line, widths)).rstrip())


def _printable(text: str) -> str:
    return text if text.isprintable() else repr(text)
