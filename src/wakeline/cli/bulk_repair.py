"""The part of `wakeline turns` and `wakeline outbox` that acts on many rows, after showing their count."""

import sys
from dataclasses import dataclass
from typing import Annotated

import typer

from wakeline.cli.admin import AdminOptions, v1
from wakeline.cli.options import named, option
from wakeline.cli.output import print_json, say
from wakeline.errors import BadRequest

_PANEL = "In bulk, without UUID"
_NOUNS = {"turns": "turns", "outbox": "deliveries"}
_DONE = {"retry": "Queued again", "cancel": "Cancelled", "dismiss": "Dismissed"}

OneOrMany = Annotated[
    str | None, typer.Argument(metavar="[UUID]", help="As the list shows it. Without it, all that the options select.")
]


@dataclass
class Selection:
    agent: Annotated[str | None, option("agent", "Only this agent's.", _PANEL, metavar="UID")] = None
    binding: Annotated[str | None, option("binding", "Only this binding's.", _PANEL, metavar="NAME")] = None
    status: Annotated[str | None, option("status", "By default dead or failed; to cancel, pending.", _PANEL)] = None
    since: Annotated[
        str | None, option("since", "Queued from this ISO 8601 time on, or within 30m, 2h, 7d.", _PANEL, metavar="TIME")
    ] = None
    until: Annotated[str | None, option("until", "Queued before this time.", _PANEL, metavar="TIME")] = None
    dry_run: Annotated[bool, option("dry-run", "Only count them.", _PANEL)] = False
    yes: Annotated[bool, option("yes", "Do not ask first.", _PANEL)] = False


def repair(server: AdminOptions, target: str, action: str, chosen: Selection, as_json: bool) -> None:
    path = v1(target, "bulk")
    body = named(action=action, agent=chosen.agent, binding=chosen.binding, status=chosen.status)
    result = server.request("POST", path, body | named(since=chosen.since, until=chosen.until))
    summary = f"{result['status'].capitalize()} {_NOUNS[target]} to {action}: {result['count']:,}."
    say(summary, err=as_json)
    if result["count"] and not chosen.dry_run:
        if not chosen.yes:
            if not sys.stdin.isatty():
                raise BadRequest("Nothing was changed. Add --yes to go ahead")
            typer.confirm("Go ahead?", abort=True, err=True)
        counted = {name: result[name] for name in ("since", "until", "through")}
        result = server.request("POST", path, body | counted | {"confirm": True})
        unfinished = "" if result["finished"] else " The server is still working through them."
        say(f"{_DONE[action]}: {result['count']:,}.{unfinished}", err=as_json)
    if as_json:
        print_json(result)
