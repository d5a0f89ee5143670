"""The command tree. Commands import what they need when they run, so that `--help` is quick."""

from typing import Annotated, Any

import typer
from typer.core import TyperGroup

from cutover_operator.cli.commands import (
    approval,
    control,
    fences,
    holds,
    init,
    jobs,
    operator,
    proof,
    status,
)
from cutover_operator.cli.options import CLUSTER_FLAGS, cluster_flag


def _version(wanted: bool) -> None:
    if wanted:
        from importlib.metadata import version

        print(version("deletion-cutover"))
        raise typer.Exit


def _root(
    namespace: Annotated[
        str | None, cluster_flag("--namespace", "-n", help="Default: the context's namespace.")
    ] = None,
    context: Annotated[str | None, cluster_flag("--context", help="A kubeconfig context.")] = None,
    kubeconfig: Annotated[
        str | None, cluster_flag("--kubeconfig", help="Default: $KUBECONFIG, or ~/.kube/config.")
    ] = None,
    user: Annotated[str | None, cluster_flag("--as", help="A user to impersonate.")] = None,
    group: Annotated[str | None, cluster_flag("--as-group", help="That user's group.")] = None,
    version: Annotated[
        bool, typer.Option("--version", callback=_version, is_eager=True, help="Show the version.")
    ] = False,
) -> None:
    """Replace file-deleting workers with fenced ones that cannot race a legal hold.

    Exit status: 0 done; 1 refused, failed or timed out; 2 wrong usage.
    """


def build() -> TyperGroup:
    app = typer.Typer(
        callback=_root,
        no_args_is_help=True,
        rich_markup_mode=None,
        context_settings={"help_option_names": ["-h", "--help"], "max_content_width": 100},
    )
    for group in (init, approval, status, control, proof, operator):
        app.add_typer(group.app)
    for name, group in (("fences", fences), ("hold", holds), ("jobs", jobs)):
        app.add_typer(group.app, name=name)
    root = typer.main.get_command(app)
    assert isinstance(root, TyperGroup)
    _share([flag for flag in root.params if flag.name in CLUSTER_FLAGS], root)
    return root


def _share(flags: list[Any], group: TyperGroup) -> None:
    """As with kubectl, the cluster flags may stand before or after a subcommand."""
    for command in group.commands.values():
        taken = {name for param in command.params for name in param.opts}
        command.params += [flag for flag in flags if taken.isdisjoint(flag.opts)]
        if isinstance(command, TyperGroup):
            _share(flags, command)
