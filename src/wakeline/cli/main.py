"""The entry point."""

import sys

import typer

from wakeline.cli import daemon, maintenance, serve, turn, workspace
from wakeline.errors import Refusal

app = typer.Typer(
    help="Wakeline wakes AI agents when something happens, and carries their replies back.",
    no_args_is_help=True,
    add_completion=False,
    pretty_exceptions_enable=False,
)
app.add_typer(serve.app)
app.add_typer(daemon.app)
app.add_typer(maintenance.app)
app.add_typer(workspace.app, name="workspace")
app.add_typer(turn.app, name="turn")


@app.callback()
def _start() -> None:
    from wakeline.logs import configure_logging

    configure_logging()


def main() -> None:
    try:
        app()
    except Refusal as refusal:
        typer.echo(f"wakeline: {refusal.message}", err=True)
        sys.exit(1)
