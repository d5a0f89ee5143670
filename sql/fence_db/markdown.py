"""Other people's words, made safe to show."""

import re
from collections.abc import Iterable, Sequence
from datetime import UTC, datetime


def printable(text: object) -> str:
    """Spells out line breaks, escape sequences and direction marks, which could forge a line."""
    return "".join(c if c.isprintable() else ascii(c)[1:-1] for c in str(text))


def code(text: object) -> str:
    """A code span, since nothing else keeps links, mentions and HTML inert. Fit for a table."""
    plain = printable(text).strip()
    if not plain:
        return ""
    # A table splits cells before it reads spans, and renderers differ on a backslash before a bar.
    plain = re.sub(r"\\(?=\|)", r"\\x5c", plain).replace("|", r"\|")
    if "`" not in plain:
        return f"`{plain}`"
    fence = max(re.findall("`+", plain), key=len) + "`"
    return f"{fence} {plain} {fence}"


def instant(moment: datetime) -> str:
    return f"{moment.astimezone(UTC):%Y-%m-%d %H:%M:%S}Z"


def table(header: Sequence[str], rows: Iterable[Sequence[str]]) -> str:
    """The cells are Markdown already."""
    body = list(rows)
    if not body:
        return "None."
    return "\n".join(f"| {' | '.join(row)} |" for row in [header, ["---"] * len(header), *body])
