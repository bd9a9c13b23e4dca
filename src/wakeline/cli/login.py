"""`wakeline login`: signs in the Claude Code or Codex that came with its SDK, which is not on the PATH."""

import os
from typing import Annotated

import typer

from wakeline.cli.options import SET_UP, folded
from wakeline.cli.runner_options import RunnerOptions
from wakeline.errors import BadRequest

app = typer.Typer()


@app.command(rich_help_panel=SET_UP, context_settings={"allow_interspersed_args": False})
def login(
    runner: Annotated[str, typer.Argument(metavar="claude|codex", help="The runner to sign in.")],
    arguments: Annotated[list[str] | None, typer.Argument(help="For the program's own login command.")] = None,
) -> None:
    """Sign in Claude Code or Codex, as the user who will run the daemon."""
    if folded(runner) not in ("claude", "codex"):
        raise BadRequest(f"Name claude or codex, not {runner!r}")
    command = [*RunnerOptions(runner=folded(runner)).make_runner().login_command, *(arguments or ())]
    os.execv(command[0], command)
