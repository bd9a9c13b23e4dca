"""The `wakeline` entry point."""

import gc
import sys
from importlib import import_module
from typing import Annotated

import typer

from wakeline.cli.output import say
from wakeline.errors import Refusal

# Each of these is a module of the same name. They start sooner, and stay smaller, without the other commands.
_LOADED_ALONE = ("up", "serve", "daemon")


def build_app(command: str | None = None) -> typer.Typer:
    """Returns an app that has at least `command`, or by default every command."""
    app = typer.Typer(
        help="Wakeline wakes AI agents when something happens, and carries their replies back.",
        epilog='To begin, run `wakeline up`, and beside it `wakeline send agent "hello"`.',
        no_args_is_help=True,
        add_completion=False,
        pretty_exceptions_enable=False,
        context_settings={"help_option_names": ["--help", "-h"]},
    )
    app.callback()(_start)
    if command in _LOADED_ALONE:
        app.add_typer(import_module(f"wakeline.cli.{command}").app)
    else:
        from wakeline.cli.commands import add_commands

        add_commands(app)
    return app


def _print_version(asked: bool) -> None:
    if asked:
        from importlib.metadata import version

        say(f"wakeline {version('wakeline')}")
        raise typer.Exit


def _start(
    _version: Annotated[
        bool, typer.Option("--version", callback=_print_version, is_eager=True, help="Print the version.")
    ] = False,
) -> None:
    from wakeline.common.logs import configure_logging

    configure_logging()


def main() -> None:
    # Reference counting frees nearly all garbage. Frequent collections would only rescan modules and open streams.
    gc.set_threshold(50_000)
    try:
        build_app(*sys.argv[1:2])()
    except Refusal as refusal:
        say(f"wakeline: {refusal.message}", err=True)
        sys.exit(1)
