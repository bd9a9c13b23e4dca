"""`wakeline turn …`: the turn tools as commands, using the token that the daemon puts in the environment.

Most commands are built from the gateway's list of tools, so a new tool needs nothing here. Those written out below read
a file, poll, retry, set the exit status, or have a flag that is not named after the tool's argument.
"""

import os
from collections.abc import Awaitable, Callable, MutableMapping
from datetime import datetime
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any, Literal, TypeVar

import typer
from typer.core import TyperGroup

from wakeline.cli.files import text_or_stdin
from wakeline.cli.options import option
from wakeline.cli.output import print_json
from wakeline.errors import BadRequest

if TYPE_CHECKING:
    from wakeline.agent.tools import Operations
    from wakeline.wire.turn import ToolDescription

T = TypeVar("T")


class _WithTools(TyperGroup):
    """Adds a command for each tool, but only once one is asked for, so that `wakeline --help` stays quick."""

    _has_tools = False

    @property
    def commands(self) -> MutableMapping[str, Any]:
        if not self._has_tools:
            from wakeline.cli.tool_commands import add_tool_commands

            add_tool_commands(self._commands, _describe_tools(), _call_tool)
            self._has_tools = True
        return self._commands

    @commands.setter
    def commands(self, commands: MutableMapping[str, Any]) -> None:
        self._commands = commands

    def get_command(self, ctx: Any, cmd_name: str) -> Any:
        written = self._commands.get(cmd_name)
        return written if written and not isinstance(written, TyperGroup) else self.commands.get(cmd_name)


app = typer.Typer(cls=_WithTools, help="Act from inside a turn. Results are printed as JSON.", no_args_is_help=True)
callback_app = typer.Typer(help="URLs that wake this session.", no_args_is_help=True)
app.add_typer(callback_app, name="callback")
app.add_typer(typer.Typer(help="Times at which this session wakes.", no_args_is_help=True), name="schedule")

Text = Annotated[str, typer.Argument(help="Markdown, or - to read it from stdin.")]
Timeout = Annotated[float, option("timeout-s", "How long to wait for the answer.")]


def _url_and_token() -> tuple[str, str] | None:
    url, token = os.environ.get("WAKELINE_URL"), os.environ.get("WAKELINE_TURN_TOKEN")
    return (url, token) if url and token else None


def _run(operation: Callable[["Operations"], Awaitable[T]]) -> T:
    import asyncio

    from wakeline.agent.client import Client
    from wakeline.agent.tools import Operations

    if (access := _url_and_token()) is None:
        raise BadRequest("This works only inside a turn, where the daemon sets WAKELINE_URL and WAKELINE_TURN_TOKEN")

    async def connected() -> T:
        async with Client(*access) as client:
            return await operation(Operations(client))

    return asyncio.run(connected())


def _run_and_print(operation: Callable[["Operations"], Awaitable[object]]) -> None:
    from pydantic_core import to_jsonable_python

    print_json(to_jsonable_python(_run(operation)), indent=None)


def _call_tool(name: str, arguments: dict[str, Any]) -> Any:
    return _run(lambda turn: getattr(turn.tools, name)(**arguments))


def _describe_tools() -> list["ToolDescription"]:
    if _url_and_token():
        return _run(lambda turn: turn.list_tools())
    # Outside a turn there is no gateway to ask. The installed declarations, which are slow to import, give the help.
    from wakeline.pipeline.tools.catalogue import describe_tools

    return describe_tools()


@app.command()
def send_file(
    path: Annotated[Path, typer.Argument(exists=True, dir_okay=False)],
    name: Annotated[str | None, option("name", "The name to show.")] = None,
    comment: Annotated[str | None, option("comment", "A message to go with it.")] = None,
) -> None:
    """Send a file."""
    _run(lambda turn: turn.send_file(path, name=name, comment=comment))


@app.command()
def ask(
    text: Text,
    options: Annotated[list[str], typer.Argument(help="The labels of the buttons.")],
    wait: Annotated[bool, option("wait", "Without waiting, the answer starts a new turn.", off="no-wait")] = True,
    timeout_s: Timeout = 600,
) -> None:
    """Ask a question with buttons, and print it with its answer."""
    _run_and_print(lambda turn: turn.ask(text_or_stdin(text), options, wait=wait, timeout_s=timeout_s))


@app.command()
def question(uuid: str, wait_s: Annotated[int, option("wait-s", "Wait up to 30 s while it is open.")] = 0) -> None:
    """Print a question that was asked before."""
    _run_and_print(lambda turn: turn.question(uuid, wait_s=wait_s))


@app.command()
def approve(text: Text, timeout_s: Timeout = 600) -> None:
    """Ask the approvers. Exits with 0 only if one of them allows it."""
    raise typer.Exit(0 if _run(lambda turn: turn.approve(text_or_stdin(text), timeout_s=timeout_s)) else 1)


@app.command()
def steering() -> None:
    """Take the waiting /steer messages into this turn, and print them."""
    _run_and_print(lambda turn: turn.take_steering())


@callback_app.command("create")
def create_callback(
    label: Annotated[str, typer.Argument(help="What the call will mean.")],
    standing: Annotated[bool, option("standing", "Wake on every call, not only the first.")] = False,
    expires_at: Annotated[
        datetime | None,
        option("expires-at", "ISO 8601, with an offset.", parser=datetime.fromisoformat, metavar="TIME"),
    ] = None,
) -> None:
    """Make a callback, and print it with its URL."""
    mode: Literal["one_shot", "standing"] = "standing" if standing else "one_shot"
    _run_and_print(lambda turn: turn.create_callback(label, mode=mode, expires_at=expires_at))
