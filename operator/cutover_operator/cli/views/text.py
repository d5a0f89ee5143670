"""Other people's words, made safe to show."""

import re
from datetime import UTC, datetime


def printable(text: object) -> str:
    """Spells out line breaks, escape sequences and direction marks, which could forge a line."""
    return "".join(c if c.isprintable() else ascii(c)[1:-1] for c in str(text))


def markdown(text: object) -> str:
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


def span(seconds: float) -> str:
    minutes, second = divmod(max(0, round(seconds)), 60)
    hours, minute = divmod(minutes, 60)
    if hours:
        return f"{hours}h{minute:02}m"
    return f"{minute}m{second:02}s" if minute else f"{second}s"


def count(number: int, noun: str) -> str:
    return f"{number} {noun}{'' if number == 1 else 's'}"
