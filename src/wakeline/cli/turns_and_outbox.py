"""`wakeline turns` and `outbox`: list, retry and cancel turns and outgoing replies."""

from typing import Annotated

import typer

from wakeline.cli.admin import AdminOptions, v1
from wakeline.cli.listing import HISTORY, Listing, ListOptions
from wakeline.cli.options import AsJson, OnlyAgent, Uuid, expand, folded, option
from wakeline.cli.output import Row, created, print_json, say

turns = typer.Typer(help="List, retry and cancel agents' turns.", no_args_is_help=True)
outbox = typer.Typer(help="List, retry and cancel replies on their way out.", no_args_is_help=True)

Status = Annotated[str | None, option("status", "Only those with this status.")]


def last_cause(turn: Row) -> str | None:
    """The last attempt's failure for a pending or dead turn, and otherwise the turn's `reason`."""
    last = turn["attempts"][-1] if turn["attempts"] else None
    failed = last and turn["status"] in ("pending", "dead")
    cause: str | None = (last["detail"] or last["outcome"]) if last and failed else turn["reason"]
    return cause


TURNS = Listing(
    v1("turns"),
    "turns",
    {
        "uuid": "uuid",
        "created": created,
        "agent": "agent_uid",
        "type": "type",
        "status": "status",
        "attempt": "attempt",
        "cause": last_cause,
    },
    "There is no such turn.",
)
OUTBOX = Listing(
    v1("outbox"),
    "outbox",
    {"uuid": "uuid", "created": created, "status": "status", "tries": "tries", "error": "error", "text": "text"},
    "There is no such reply.",
)


def print_step(time: str | None, what: str, detail: str | None = None) -> None:
    say(f"{time or '':<24}  {what}")
    for line in (detail or "").splitlines():
        say(f"{'':<28}{line}")


def print_turn(turn: Row) -> None:
    print_step(turn["created_at"], f"Turn {turn['uuid']} of {turn['agent_uid']} was queued")
    for attempt in turn["attempts"]:
        print_step(attempt["started_at"], f"Attempt {attempt['number']} began")
        print_step(attempt["ended_at"], f"Attempt {attempt['number']}: {attempt['outcome']}", attempt["detail"])
    since = turn["finished_at"] or (turn["started_at"] if turn["status"] == "running" else None)
    print_step(since, f"The turn is {turn['status']}", turn["merged_into"] or turn["reason"])
    for row in turn["outbox"]:
        state = f"{row['status']}: {row['error']}" if row["error"] else row["status"]
        print_step(
            row["finished_at"] or row["created_at"], f"The {row['purpose']} {row['uuid']} is {state}", row["text"]
        )


def _post_and_print_status(server: AdminOptions, path: str, key: str, as_json: bool) -> None:
    item = server.request("POST", path)[key]
    print_json(item) if as_json else say(f"It is now {'stopping' if item.get('stopping') else item['status']}.")


@turns.command("list")
@expand
def list_turns(options: ListOptions, agent: OnlyAgent = None, status: Status = None) -> None:
    """List turns, newest first: pending, running, ended, interrupted, merged, cancelled or dead."""
    options.show(TURNS, HISTORY, agent=agent, status=folded(status))


@turns.command("show")
@expand
def show_turn(uuid: Uuid, server: AdminOptions, as_json: AsJson = False) -> None:
    """Show a turn's attempts and replies."""
    (print_json if as_json else print_turn)(server.request("GET", v1("turns", uuid))["turn"])


@turns.command("retry")
@expand
def retry_turn(uuid: Uuid, server: AdminOptions, as_json: AsJson = False) -> None:
    """Queue a dead, interrupted or cancelled turn again."""
    _post_and_print_status(server, v1("turns", uuid, "retry"), "turn", as_json)


@turns.command("cancel")
@expand
def cancel_turn(uuid: Uuid, server: AdminOptions, as_json: AsJson = False) -> None:
    """Cancel a pending turn, or stop a running one."""
    _post_and_print_status(server, v1("turns", uuid, "cancel"), "turn", as_json)


@outbox.command("list")
@expand
def list_outbox(options: ListOptions, status: Status = None) -> None:
    """List replies, newest first: pending, sending, sent, failed or unknown."""
    options.show(OUTBOX, HISTORY, status=folded(status))


@outbox.command("retry")
@expand
def retry_reply(uuid: Uuid, server: AdminOptions, as_json: AsJson = False) -> None:
    """Send a failed reply again, or a waiting one now."""
    _post_and_print_status(server, v1("outbox", uuid, "retry"), "outbox", as_json)


@outbox.command("cancel")
@expand
def cancel_reply(uuid: Uuid, server: AdminOptions, as_json: AsJson = False) -> None:
    """Give a reply up, so that those behind it go on."""
    _post_and_print_status(server, v1("outbox", uuid, "cancel"), "outbox", as_json)
