"""Reads a Markdown page as GitHub does."""

import re
from collections.abc import Iterator
from functools import cache

from markdown_it import MarkdownIt
from markdown_it.token import Token


def anchors(text: str) -> set[str]:
    """A heading loses its case and punctuation, spaces become hyphens, and a repeat is numbered."""
    found: set[str] = set()
    tokens = _parse(text)
    for index, token in enumerate(tokens):
        if token.type == "heading_open":
            parts = tokens[index + 1].children
            title = "".join(part.content for part in parts if part.type in ("text", "code_inline"))
            anchor = plain = re.sub(r"[^\w\- ]", "", title.lower()).replace(" ", "-")
            repeats = 0
            while anchor in found:
                repeats += 1
                anchor = f"{plain}-{repeats}"
            found.add(anchor)
    return found


def links(text: str) -> list[str]:
    """The targets of its links and images."""
    where = {"link_open": "href", "image": "src"}
    return [token.attrs[where[token.type]] for token in _walk(text) if token.type in where]


def code(text: str) -> list[str]:
    """Its code blocks and code spans."""
    kinds = "fence", "code_block", "code_inline"
    return [token.content for token in _walk(text) if token.type in kinds]


def _walk(text: str) -> Iterator[Token]:
    for token in _parse(text):
        yield token
        yield from token.children or ()


@cache
def _parse(text: str) -> list[Token]:
    return MarkdownIt().enable("table").parse(text)
