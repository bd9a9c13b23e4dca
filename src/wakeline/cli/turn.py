"""`wakeline turn …`: what a command can do during its turn, with the token that the daemon gave it."""

import os
import sys
from collections.abc import Awaitable, Callable
from datetime import datetime
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, TypeVar

import typer

from wakeline.cli.files import text_or_stdin
from wakeline.cli.options import Uuid, expand, option
from wakeline.cli.output import print_json
from wakeline.cli.schedule import Prompt, When
from wakeline.errors import BadRequest

if TYPE_CHECKING:
    from wakeline.agent.tools import Operations

T = TypeVar("T")

app = typer.Typer(help="Act from inside a turn. Results are printed as JSON.", no_args_is_help=True)
callback_app = typer.Typer(help="URLs that wake this session.", no_args_is_help=True)
schedule_app = typer.Typer(help="Times at which this session wakes.", no_args_is_help=True)
app.add_typer(callback_app, name="callback")
app.add_typer(schedule_app, name="schedule")

Text = Annotated[str, typer.Argument(help="Markdown, or - to read it from stdin.")]
Timeout = Annotated[float, option("timeout-s", "How long to wait for the answer.")]


def _do(operation: Callable[["Operations"], Awaitable[T]]) -> T:
    import asyncio

    from wakeline.agent.client import Client
    from wakeline.agent.tools import Operations

    url, token = os.environ.get("WAKELINE_URL"), os.environ.get("WAKELINE_TURN_TOKEN")
    if not (url and token):
        raise BadRequest("This works only inside a turn, where the daemon sets WAKELINE_URL and WAKELINE_TURN_TOKEN")

    async def connected() -> T:
        async with Client(url, token) as client:
            return await operation(Operations(client))

    return asyncio.run(connected())


def _show(operation: Callable[["Operations"], Awaitable[object]]) -> None:
    from pydantic_core import to_jsonable_python

    print_json(to_jsonable_python(_do(operation)), indent=None)


# A command's stdout is its reply, so an operation that has nothing to tell prints nothing.


@app.command()
def conversation(
    limit: Annotated[int | None, option("limit", "How many messages.")] = None,
    before: Annotated[str | None, option("before", "The uuid of the message to go back from.")] = None,
) -> None:
    """Print the conversation, oldest first."""
    _show(lambda turn: turn.conversation(limit=limit, before=before))


@app.command()
def send(text: Text) -> None:
    """Send a message ahead of the reply."""
    _do(lambda turn: turn.send(text_or_stdin(text)))


@app.command()
def send_file(
    path: Annotated[Path, typer.Argument(exists=True, dir_okay=False)],
    name: Annotated[str | None, option("name", "The name to show.")] = None,
    comment: Annotated[str | None, option("comment", "A message to go with it.")] = None,
) -> None:
    """Send a file."""
    _do(lambda turn: turn.send_file(path, name=name, comment=comment))


@app.command()
def react(
    key: Annotated[str, typer.Argument(help="An emoji, or its short name.")],
    entry_id: Annotated[str | None, option("entry-id", "By default, the message being answered.")] = None,
) -> None:
    """React to a message."""
    _do(lambda turn: turn.react(key, entry_id=entry_id))


@app.command()
def progress(text: Text) -> None:
    """Show what the agent is doing."""
    _do(lambda turn: turn.progress(text_or_stdin(text)))


@app.command()
def ask(
    text: Text,
    options: Annotated[list[str], typer.Argument(help="The labels of the buttons.")],
    wait: Annotated[bool, option("wait", "Without waiting, the answer starts a new turn.", off="no-wait")] = True,
    timeout_s: Timeout = 600,
) -> None:
    """Ask a question with buttons, and print it with its answer."""
    _show(lambda turn: turn.ask(text_or_stdin(text), options, wait=wait, timeout_s=timeout_s))


@app.command()
def question(uuid: str, wait_s: Annotated[int, option("wait-s", "Wait up to 30 s while it is open.")] = 0) -> None:
    """Print a question that was asked before."""
    _show(lambda turn: turn.question(uuid, wait_s=wait_s))


@app.command()
def approve(text: Text, timeout_s: Timeout = 600) -> None:
    """Ask the approvers. Exits with 0 only if one of them allows it."""
    raise typer.Exit(0 if _do(lambda turn: turn.approve(text_or_stdin(text), timeout_s=timeout_s)) else 1)


@app.command()
def steering() -> None:
    """Take the waiting /steer messages into this turn, and print them."""
    _show(lambda turn: turn.take_steering())


@app.command()
def attachment(entry_uuid: str, index: Annotated[int, typer.Argument(help="Counted from 0.")] = 0) -> None:
    """Write an attachment of any message in the conversation to stdout."""
    sys.stdout.buffer.write(_do(lambda turn: turn.attachment(entry_uuid, index)))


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
    _show(lambda turn: turn.create_callback(label, mode="standing" if standing else "one_shot", expires_at=expires_at))


@callback_app.command("list")
def list_callbacks() -> None:
    """Print this session's callbacks."""
    _show(lambda turn: turn.callbacks())


@callback_app.command("cancel")
def cancel_callback(uuid: Uuid) -> None:
    """Cancel a callback."""
    _do(lambda turn: turn.cancel_callback(uuid))


@schedule_app.command("create")
@expand
def create_schedule(prompt: Prompt, when: When) -> None:
    """Make a schedule, and print it."""
    _show(lambda turn: turn.schedule(text_or_stdin(prompt), **vars(when)))


@schedule_app.command("list")
def list_schedules() -> None:
    """Print this session's schedules."""
    _show(lambda turn: turn.schedules())


@schedule_app.command("pause")
def pause_schedule(uuid: Uuid) -> None:
    """Keep a schedule from firing."""
    _do(lambda turn: turn.pause_schedule(uuid))


@schedule_app.command("resume")
def resume_schedule(uuid: Uuid) -> None:
    """Let a paused schedule fire again."""
    _do(lambda turn: turn.resume_schedule(uuid))


@schedule_app.command("cancel")
def cancel_schedule(uuid: Uuid) -> None:
    """Cancel a schedule."""
    _do(lambda turn: turn.cancel_schedule(uuid))
