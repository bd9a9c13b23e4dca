"""`wakeline trace`, `tail` and `channels`: what has come in, and what became of it."""

from dataclasses import dataclass, replace
from typing import TYPE_CHECKING, Annotated

import typer

from wakeline.cli.admin import AdminOptions, v1
from wakeline.cli.listing import HISTORY, Listing, ListOptions
from wakeline.cli.options import INSPECT, OnlyAgent, expand, folded, option
from wakeline.cli.output import Columns, Row, created, one_line, print_json, say, state_name
from wakeline.cli.turns_and_outbox import Status, print_state, print_step, print_turn
from wakeline.errors import BadRequest

if TYPE_CHECKING:
    from wakeline.agent.client import Client

app = typer.Typer()

_FACTS = Listing(
    v1("trace"),
    "facts",
    {
        "uuid": "uuid",
        "received": created,
        "binding": lambda fact: _binding(fact),
        "sender": "sender_id",
        "status": "status",
        "turn": "turn_status",
        "state": state_name,
        "reason": "reason",
    },
    "No such event has come in. `wakeline doctor` checks the bindings.",
)
_CHANNELS = Listing(
    v1("channels"),
    "channels",
    {"uuid": "uuid", "adapter": "adapter", "kind": "kind", "id": "id", "name": "title"},
    "No channel has been heard from yet.",
)
_ENTRY_COLUMNS: Columns = {
    "time": created,
    "author": lambda entry: "(agent)" if entry["own"] else entry["author"]["name"] or entry["author"]["id"],
    "thread": "thread_id",
    "text": "text",
}
# `tail` follows the turns of this many of the latest events.
_WINDOW = 100


@dataclass
class FactFilter:
    agent: OnlyAgent = None
    binding: Annotated[str | None, option("binding", "Only this binding of --agent.", metavar="NAME")] = None
    status: Status = None

    def params(self) -> dict[str, str | None]:
        if self.binding and not self.agent:
            raise BadRequest("--binding needs --agent")
        return {name: folded(value) for name, value in vars(self).items()}


@app.command(rich_help_panel=INSPECT)
@expand
def trace(
    options: ListOptions,
    wanted: FactFilter,
    uuid: Annotated[str | None, typer.Argument(metavar="[UUID]", help="One event, to follow step by step.")] = None,
) -> None:
    """Why an agent did or did not reply: what became of each event."""
    if uuid is None:
        options.show(_FACTS, HISTORY, **wanted.params())
        return
    fact = options.request("GET", v1("trace", uuid))["fact"]
    if options.as_json:
        print_json(fact)
        return
    print_step(fact["created_at"], _summary(fact), fact["reason"])
    if fact["turn"]:
        print_turn(fact["turn"])
    else:
        print_state(fact["state"])


@app.command(rich_help_panel=INSPECT)
@expand
def tail(
    server: AdminOptions,
    wanted: FactFilter,
    last: Annotated[int, option("last", "Begin with this many earlier events.", min=0, max=_WINDOW)] = 10,
    as_json: Annotated[bool, option("json", "Print one JSON object a line.")] = False,
) -> None:
    """Print events as they come in, and again as their turns move on."""
    from wakeline.cli.event_stream import watch

    recent, params = replace(_FACTS, page_size=_WINDOW + 1), wanted.params()
    known: dict[str, Row] = {}

    def show(facts: list[Row]) -> None:
        for fact in reversed(facts):
            if as_json:
                print_json(fact, indent=None)
            else:
                turn = fact["turn_status"] and f"turn {fact['turn_status']}"
                parts = created(fact), fact["uuid"], _summary(fact), turn, fact["reason"]
                say("  ".join(one_line(part) for part in parts if part))

    async def poll(client: "Client") -> None:
        nonlocal known
        facts: list[Row] = []
        newest, oldest = max(known, default=""), min(known) if len(known) == _WINDOW else ""
        async for fact in recent.rows(client, 0, **params):
            if fact["uuid"] < oldest or (len(facts) >= _WINDOW and fact["uuid"] < newest):
                break
            facts.append(fact)
        show([fact for fact in facts if known.get(fact["uuid"]) != fact])
        known = {fact["uuid"]: fact for fact in facts[:_WINDOW]}

    async def follow(client: "Client") -> None:
        facts = await recent.fetch(client, _WINDOW, **params)
        known.update({fact["uuid"]: fact for fact in facts})
        show(facts[:last])
        say("Following. Ctrl-C stops.", err=True)
        await watch(server, poll)

    server.run(follow)


@app.command(rich_help_panel=INSPECT)
@expand
def channels(
    options: ListOptions,
    uuid: Annotated[str | None, typer.Argument(metavar="[UUID]", help="One channel, to list its entries.")] = None,
) -> None:
    """List the channels that agents have heard from, or one's entries."""
    if uuid is None or uuid == "list":
        options.show(_CHANNELS)
    else:
        options.show(Listing(v1("channels", uuid, "entries"), "entries", _ENTRY_COLUMNS), HISTORY)


def _binding(fact: Row) -> str:
    return f"{fact['agent_uid']}/{fact['binding_name']}" if fact["binding_name"] else "(a removed binding)"


def _summary(fact: Row) -> str:
    sender = fact["sender_id"] and f"from {fact['sender_id']}"
    channel = fact["channel_id"] and f"in {fact['channel_id']}"
    words = filter(None, [f"{_binding(fact)}:", fact["kind"] or "request", sender, channel, f"was {fact['status']}"])
    return one_line(" ".join(words))
