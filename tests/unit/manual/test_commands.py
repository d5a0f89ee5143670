"""Each of our commands that a page shows exists, with its options."""

import re
import shlex

import pytest

from hack.cluster.shell import REPOSITORY
from hack.manual.commands import PROGRAMS
from tests.support.markdown import code
from tests.unit.manual.pages import PAGES

TARGETS = re.findall(r"^([a-z0-9-]+):(?!=)", (REPOSITORY / "Makefile").read_text(), re.MULTILINE)
# Only at the start of a command, so that a label or an image of the same name is passed over.
OURS = re.compile(
    r"(?:^|[|;&(]|\$ ) *(?:\w+=\S* +)*(?:\S*bin/)?(kubectl cutover|unlink-worker|fence-db|make)"
    r"""((?: +(?:"[^"\n]*"|'[^'\n]*'|[^\s|;&<>()"'])+)+)""",
    re.MULTILINE,
)


def faults(text):
    for snippet in code(text):
        for program, rest in OURS.findall(snippet.replace("\\\n", " ")):
            words = [word.strip("[]") for word in shlex.split(rest, comments=True)]
            wrong = no_target(words) if program == "make" else unknown(PROGRAMS[program], words)
            if wrong:
                yield f"{program} has no {wrong}"
        # Prose leaves the program out, as in `jobs retry`. Any of the three may be meant.
        if re.fullmatch(r"[a-z-]+ .+", snippet):
            words = shlex.split(snippet)
            wrongs = [
                unknown(root, words) for root in PROGRAMS.values() if words[0] in root.commands
            ]
            if wrongs and all(wrongs):
                yield f"{words[0]} has no {wrongs[0]}"


def no_target(words):
    named = (word for word in words if "=" not in word and not word.startswith("-"))
    return next((word for word in named if word not in TARGETS), None)


def unknown(command, words):
    """The first word that is neither a command nor an option where it stands."""
    awaits_value = False
    for word in words:
        if word.startswith("-") and word != "--help":
            name, equals, _ = word.partition("=")
            option = next((p for p in command.params if name in p.opts + p.secondary_opts), None)
            if not option:
                return word
            awaits_value = not (option.is_flag or equals)
        elif awaits_value or word == "--help":
            awaits_value = False
        elif hasattr(command, "commands") and not (command := command.commands.get(word)):
            return word
    return None


def test_every_command_in_the_manual_exists():
    assert [(page.name, fault) for page in PAGES for fault in faults(page.read_text())] == []


@pytest.mark.parametrize(
    ("text", "fault"),
    [
        ("`kubectl cutover halt a`", "kubectl cutover has no halt"),
        ("`kubectl cutover -n app hold lift a`", "kubectl cutover has no lift"),
        ('```sh\nkubectl cutover sign a --reason "b; c" \\\n  --now\n```', "has no --now"),
        ("```sh\ntrue && A=b fence-db grants | psql\n```", "fence-db has no grants"),
        ("| `unlink-worker run [--once]` |\n|---|", "unlink-worker has no --once"),
        ('`make -s soak ARGS="--seed 1" tests`', "make has no tests"),
        ("`storage adopt --force`", "storage has no --force"),
    ],
)
def test_a_wrong_command_is_found(text, fault):
    (found,) = faults(text)
    assert found.endswith(fault)
