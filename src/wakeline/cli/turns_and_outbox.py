"""`wakeline turns` and `outbox`: list, retry, cancel and dismiss turns and outgoing replies."""

from typing import Annotated

import typer

from wakeline.cli.admin import AdminOptions, v1
from wakeline.cli.bulk_repair import OneOrMany, Selection, repair
from wakeline.cli.listing import HISTORY, Listing, ListOptions
from wakeline.cli.options import AsJson, OnlyAgent, Uuid, expand, folded, option
from wakeline.cli.output import Row, created, print_json, say, state_name
from wakeline.errors import BadRequest

turns = typer.Typer(help="List, retry, cancel and dismiss agents' turns.", no_args_is_help=True)
outbox = typer.Typer(help="List, retry, cancel and dismiss replies on their way out.", no_args_is_help=True)

Status = Annotated[str | None, option("status", "Only those with this status.")]


def last_cause(turn: Row) -> str | None:
    """What the turn's state comes from, or else the failure after which it is pending, or its `reason`."""
    last = turn["attempts"][-1] if turn["attempts"] and turn["status"] == "pending" else None
    cause: str | None = turn["state"]["cause"] or (last and last["detail"]) or turn["reason"]
    return cause


TURNS = Listing(
    v1("turns"),
    "turns",
    {
        "uuid": "uuid",
        "created": created,
        "agent": "agent_uid",
        "type": lambda turn: turn["type"] + (f" × {turn['digest_count']:,}" if turn.get("digest_count") else ""),
        "status": "status",
        "state": state_name,
        "attempt": "attempt",
        "cause": last_cause,
    },
    "There is no such turn.",
)
OUTBOX = Listing(
    v1("outbox"),
    "outbox",
    {
        "uuid": "uuid",
        "created": created,
        "status": "status",
        "state": state_name,
        "tries": "tries",
        "error": "error",
        "text": "text",
    },
    "There is no such reply.",
)


def print_step(time: str | None, what: str, detail: str | None = None) -> None:
    say(f"{time or '':<24}  {what}")
    for line in (detail or "").splitlines():
        say(f"{'':<28}{line}")


def print_state(state: Row) -> None:
    say(" ".join(filter(None, [f"{state['summary']}.", state["advice"]])))


def _decided(decision: Row) -> str:
    answer = f"{decision['answer']} ({decision['answered_by']})" if decision["answer"] else decision["status"]
    parts = [f"The {decision['kind']}: {answer}", decision["reason"]]
    parts += [f"granted {rule}" for rule in decision["granted"]]
    parts += [f"by the grant {rule}" for rule in decision["covered_by"]]
    return " ".join(", ".join(filter(None, parts)).split())


def print_turn(turn: Row) -> None:
    print_step(turn["created_at"], f"Turn {turn['uuid']} of {turn['agent_uid']} was queued")
    for attempt in turn["attempts"]:
        print_step(attempt["started_at"], f"Attempt {attempt['number']} began")
        print_step(attempt["ended_at"], f"Attempt {attempt['number']}: {attempt['outcome']}", attempt["detail"])
    for decision in turn["decisions"]:
        print_step(decision["created_at"], _decided(decision), decision["text"])
    for it in turn["delegations"]:
        woke = f", and woke the turn {it['result_turn_uuid']}" if it["result_turn_uuid"] else ""
        handed = f"Hop {it['depth']}: handed to {it['agent_uid']} as the turn {it['turn_uuid']}"
        print_step(it["created_at"], f"{handed}. It is {it['status']}{woke}", it["text"])
    since = turn["finished_at"] or (turn["started_at"] if turn["status"] == "running" else None)
    print_step(since, f"The turn is {turn['status']}", turn["merged_into"] or turn["reason"])
    for row in turn["outbox"]:
        state = f"{row['status']}: {row['error']}" if row["error"] else row["status"]
        print_step(
            row["finished_at"] or row["created_at"], f"The {row['purpose']} {row['uuid']} is {state}", row["text"]
        )
    print_state(turn["state"])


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


@outbox.command("list")
@expand
def list_outbox(options: ListOptions, status: Status = None) -> None:
    """List replies, newest first: pending, sending, sent, failed, dismissed or unknown."""
    options.show(OUTBOX, HISTORY, status=folded(status))


def _add_repair(group: typer.Typer, listing: Listing, key: str, action: str, help: str) -> None:
    @group.command(action, help=help)
    @expand
    def command(server: AdminOptions, chosen: Selection, uuid: OneOrMany = None, as_json: AsJson = False) -> None:
        if uuid is None:
            repair(server, listing.key, action, chosen, as_json)
            return
        if chosen.dry_run:
            raise BadRequest("--dry-run counts a selection, so it takes no UUID")
        item = server.request("POST", v1(listing.key, uuid, action))[key]
        print_json(item) if as_json else say(f"It is now {'stopping' if item.get('stopping') else item['status']}.")


_add_repair(turns, TURNS, "turn", "retry", "Queue dead, interrupted or cancelled turns again.")
_add_repair(turns, TURNS, "turn", "cancel", "Cancel pending turns, or stop running ones.")
_add_repair(turns, TURNS, "turn", "dismiss", "Take dead turns off the list of what needs attention.")
_add_repair(outbox, OUTBOX, "outbox", "retry", "Send failed replies again, to where they should go now.")
_add_repair(outbox, OUTBOX, "outbox", "cancel", "Give waiting replies up, so that those behind them go on.")
_add_repair(outbox, OUTBOX, "outbox", "dismiss", "Take failed replies off the list of what needs attention.")
