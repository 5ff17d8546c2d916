"""The `gfxgate` command. Each module of `gfxgate.commands` adds its own subcommand."""

import importlib
import pkgutil
import sys
from typing import Annotated

import typer

from gfxgate import commands
from gfxgate.errors import GfxgateError


def _show_version(asked: bool) -> None:
    if asked:
        from importlib.metadata import version

        typer.echo(f"gfxgate {version('gfxgate')}")
        raise typer.Exit


def _root(
    version: Annotated[
        bool, typer.Option("--version", callback=_show_version, is_eager=True, help="Show the version.")
    ] = False,
) -> None:
    """Decide whether a change to a GPU kernel may be merged or backported.

    Exit codes: 0 pass, 1 fail, 2 bad usage or unreadable input, 3 no verdict.
    """


def build_app() -> typer.Typer:
    app = typer.Typer(
        no_args_is_help=True,
        add_completion=False,
        pretty_exceptions_enable=False,
        rich_markup_mode=None,
        context_settings={"help_option_names": ["-h", "--help"]},
    )
    app.callback()(_root)
    for module in pkgutil.iter_modules(commands.__path__):
        if not module.name.startswith("_"):
            importlib.import_module(f"{commands.__name__}.{module.name}").register(app)
    return app


def main() -> None:
    try:
        build_app()(prog_name="gfxgate")
    except GfxgateError as error:
        typer.echo(f"error: {error}", err=True)
        sys.exit(error.exit_code)
