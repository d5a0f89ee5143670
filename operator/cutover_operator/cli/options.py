"""Arguments and flags that several commands take."""

import re
from contextlib import suppress
from enum import StrEnum
from typing import TYPE_CHECKING, Annotated, Any

import typer

from cutover_operator import names
from cutover_operator.errors import Failure

if TYPE_CHECKING:
    from cutover_operator.cli.session import Session

CLUSTER_FLAGS = ("namespace", "context", "kubeconfig", "user", "group")

_UNITS = {"ms": 0.001, "s": 1, "m": 60, "h": 3600, "": 1}
_AMOUNT = r"(\d+(?:\.\d+)?)(ms|s|m|h|$)"


class Format(StrEnum):
    TEXT = "text"
    JSON = "json"
    YAML = "yaml"

    @property
    def flags(self) -> list[str]:
        """What asks `fence-db` and `unlink-worker` for it."""
        return [] if self is Format.TEXT else ["--json"]


def cluster_flag(*spellings: str, help: str) -> Any:
    def remember(ctx: typer.Context, param: typer.CallbackParam, value: str | None) -> None:
        # An unset shell variable must not fall back to another cluster, or another identity.
        if value is not None:
            ctx.meta[str(param.name)] = not_blank(value)

    return typer.Option(
        *spellings, help=help, metavar="TEXT", callback=remember, expose_value=False
    )


def connect(ctx: typer.Context) -> "Session":
    from cutover_operator.cli.session import Session

    if namespace := ctx.meta.get("namespace"):
        object_name(namespace)
    return Session(**{flag: ctx.meta.get(flag) for flag in CLUSTER_FLAGS})


def seconds(typed: str | float) -> float:
    """Reads kubectl's durations, such as 90s or 1h30m. A bare number is seconds."""
    duration = str(typed)
    if not re.fullmatch(f"(?:{_AMOUNT})+", duration):
        raise typer.BadParameter(f"{duration!r} is not a duration, such as 30s, 5m or 1h30m")
    return sum(float(amount) * _UNITS[unit] for amount, unit in re.findall(_AMOUNT, duration))


def object_name(name: str) -> str:
    if not names.is_valid(name):
        raise typer.BadParameter(f"{name!r} is not a Kubernetes name")
    return name


def _cutover_name(typed: str) -> str:
    """Also takes what `kubectl get -o name` prints."""
    return object_name(re.sub(r"(?i)^deletioncutovers?(\.deletioncutover\.io)?/", "", typed))


def _complete_name(ctx: typer.Context) -> list[str]:
    with suppress(Failure), connect(ctx) as session:
        return session.cutover_names()
    return []


def not_blank(text: str) -> str:
    if not text.strip():
        raise typer.BadParameter("must not be blank")
    return text


def given(**options: str | None) -> list[str]:
    """As flags for `fence-db` and `unlink-worker`."""
    return [f"--{name}={value}" for name, value in options.items() if value is not None]


Name = Annotated[
    str,
    typer.Argument(
        metavar="NAME", parser=_cutover_name, autocompletion=_complete_name, help="The cutover."
    ),
]
Output = Annotated[Format, typer.Option("--output", "-o", help="How to print the result.")]
Timeout = Annotated[
    float, typer.Option(parser=seconds, metavar="DURATION", help="Give up after this. 0 is never.")
]
Why = Annotated[
    str, typer.Option("--reason", parser=not_blank, metavar="TEXT", help="Why, for the record.")
]
Tenant = Annotated[
    str | None, typer.Option(parser=not_blank, metavar="LOGIN", help="Only this tenant.")
]
Node = Annotated[
    str | None,
    typer.Option(parser=object_name, metavar="NAME", help="Run the toolbox pod on this node."),
]
Yes = Annotated[bool, typer.Option("--yes", "-y", help="Do not ask.")]
