"""Results go to stdout. Questions and progress go to stderr."""

import json
import sys
from collections.abc import Iterable
from contextlib import redirect_stdout

import typer
import yaml
from rich.console import Console, RenderableType
from rich.table import Table
from rich.text import Text

from fence_db.markdown import printable


def console(*, stderr: bool = False) -> Console:
    stream = sys.stderr if stderr else sys.stdout
    # In a pipe no line is folded, so that commands can be copied and names searched for.
    width = None if stream.isatty() else 10_000
    return Console(file=stream, width=width, markup=False, emoji=False, highlight=False)


def show(view: RenderableType, *, stderr: bool = False) -> None:
    screen = console(stderr=stderr)
    with screen.capture() as capture:
        screen.print(view)
    print(*(line.rstrip() for line in capture.get().splitlines()), sep="\n", file=screen.file)


def dump(data: object, output: str) -> None:
    if output == "json":
        print(json.dumps(data, indent=2))
    else:
        print(yaml.safe_dump(data, sort_keys=False), end="")


def note(message: str) -> None:
    print(printable(message), file=sys.stderr)


def confirmed(question: str, default: bool = False) -> bool:
    """Without a terminal the answer is no."""
    # Even a prompt on stderr leaves a space on stdout, which may be a manifest.
    with redirect_stdout(sys.stderr):
        return sys.stdin.isatty() and typer.confirm(printable(question), default)


def styled(text: object, style: str = "") -> Text:
    return Text(printable(text), style, overflow="fold")


def grid(rows: Iterable[Iterable[RenderableType]]) -> Table:
    table = Table.grid(padding=(0, 2))
    for row in rows:
        table.add_row(*row)
    return table
