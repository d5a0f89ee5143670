"""Each program's commands and options, from its help.

Typer's own generator would repeat the plugin's five cluster flags under every command.
"""

import inspect
import re
from collections import Counter

import typer

from cutover_operator.cli import build
from fence_db import cli as fence_db_cli
from fence_db.markdown import code, table
from unlink_worker import cli as worker_cli

PROGRAMS = {
    "kubectl cutover": build(),
    "unlink-worker": typer.main.get_command(worker_cli.app),
    "fence-db": typer.main.get_command(fence_db_cli.app),
}
# An option that this many commands take alike is explained only once.
_COMMON = 4
_WIDTH = 90
_CONTEXT = typer.Context(PROGRAMS["fence-db"])
_HEADER = "Argument or option", "Meaning"


def usage(program):
    root = PROGRAMS[program]
    commands = dict(_leaves(root))
    everywhere = {_row(param) for param in root.params}
    uses = Counter(_row(param) for command in commands.values() for param in command.params)
    common = [row for row, count in uses.items() if count >= _COMMON]
    blocks = ["These mean the same in each command that takes them:", table(_HEADER, common)]
    for name, command in commands.items():
        params = [param for param in command.params if _row(param) not in everywhere]
        own = [row for row in map(_row, params) if row not in common and row[1]]
        synopsis = _synopsis(f"{program} {name}", params)
        blocks += [f"### `{name}`", inspect.cleandoc(command.help), synopsis]
        blocks += [table(_HEADER, own)] if own else []
    return "\n\n".join(blocks)


def _leaves(group, prefix=""):
    for name, command in group.commands.items():
        if hasattr(command, "commands"):
            yield from _leaves(command, f"{prefix}{name} ")
        else:
            yield prefix + name, command


def _synopsis(command, params):
    lines = [command]
    for param in params:
        word = _spelled(param, param.opts[:1])
        word = word if param.required else f"[{word}]"
        if len(lines[-1] + word) > _WIDTH:
            lines.append(" ")
        lines[-1] += f" {word}"
    return "```text\n" + " \\\n".join(lines) + "\n```"


def _row(param):
    spelling, meaning = param.get_help_record(_CONTEXT)
    if choices := re.search(r"<(\S+\|\S+)>", spelling):
        meaning = f"One of {', '.join(map(code, choices[1].split('|')))}. {meaning}"
    meaning = " ".join(meaning.replace("[required]", "").split())
    return code(_spelled(param, param.opts + param.secondary_opts)), meaning


def _spelled(param, flags):
    value = param.metavar or param.opts[0].rpartition("-")[2].upper()
    if param.param_type_name == "argument":
        return value
    return ", ".join(flags) + ("" if param.is_flag else f" {value}")
