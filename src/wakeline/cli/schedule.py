"""`wakeline schedule`: the schedules that an admin manages."""

from dataclasses import dataclass
from typing import Annotated

import typer

from wakeline.cli.admin import AdminOptions, v1
from wakeline.cli.binding_options import delivery_target
from wakeline.cli.listing import Listing, ListOptions
from wakeline.cli.options import AgentUid, AsJson, OnlyAgent, Uuid, expand, folded, named, option
from wakeline.cli.output import Row, print_fields, print_json, say, short_time, state_name

app = typer.Typer(help="Wake an agent at a time, at an interval or by cron.", no_args_is_help=True)

Prompt = Annotated[str, typer.Argument(metavar="PROMPT", help="What the agent is told when it fires.")]

# It has no variable, since WAKELINE_CHECK holds a daemon's definitions.
Check = Annotated[
    str | None, typer.Option("--check", metavar="NAME", help="Wake only if this check of the daemon's has news.")
]


@dataclass
class When:
    in_s: Annotated[float | None, option("in-s", "Once, after this many seconds.", "When")] = None
    at: Annotated[str | None, option("at", "Once, at this ISO 8601 time.", "When", metavar="TIME")] = None
    every_s: Annotated[float | None, option("every-s", "Again and again, this many seconds apart.", "When")] = None
    cron: Annotated[str | None, option("cron", "A five-field cron expression.", "When", metavar="'EXPR'")] = None
    timezone: Annotated[
        str | None,
        option("timezone", "The zone of --at and --cron; by default the workspace's.", "When", metavar="ZONE"),
    ] = None


def _next_fire(schedule: Row) -> str | None:
    return short_time(schedule["next_fire_at"])


SCHEDULES = Listing(
    v1("schedules"),
    "schedules",
    {
        "uuid": "uuid",
        "agent": "agent_uid",
        "status": "status",
        "state": state_name,
        "when": "when",
        "next": _next_fire,
        "prompt": "prompt",
    },
    "There is no such schedule.",
)


def _report(schedule: Row, as_json: bool) -> None:
    if as_json:
        print_json(schedule)
    elif schedule["status"] == "active":
        following = f"; next at {_next_fire(schedule)}" if schedule["cron"] or schedule["every_s"] else ""
        say(f"Schedule {schedule['uuid']} fires {schedule['when']}{following}.")
    else:
        say(f"Schedule {schedule['uuid']} is {schedule['status']}.")


@app.command()
@expand
def add(
    agent: AgentUid,
    prompt: Prompt,
    when: When,
    server: AdminOptions,
    deliver_to: Annotated[str | None, option("deliver-to", "Where the replies go.", metavar="BINDING:CHANNEL")] = None,
    check: Check = None,
    as_json: AsJson = False,
) -> None:
    """Make a schedule, with a session of its own."""
    body = named(agent_uid=agent, prompt=prompt, deliver_to=delivery_target(deliver_to or ""), **vars(when))
    _report(server.request("POST", v1("schedules"), body | named(check=check))["schedule"], as_json)
    if "deliver_to" not in body:
        say("Without --deliver-to, its replies show only in `wakeline turns show`.", err=True)


@app.command()
@expand
def change(
    uuid: Uuid,
    when: When,
    server: AdminOptions,
    prompt: Annotated[str | None, option("prompt", "What the agent is told when it fires.")] = None,
    deliver_to: Annotated[
        str | None, option("deliver-to", "Where the replies go; '' for nowhere.", metavar="BINDING:CHANNEL")
    ] = None,
    check: Check = None,
    as_json: AsJson = False,
) -> None:
    """Change a schedule's time, prompt, check or target. It keeps its session."""
    body = named(prompt=prompt, check=check, **vars(when))
    if deliver_to is not None:
        body["deliver_to"] = delivery_target(deliver_to)
    _report(server.request("PATCH", v1("schedules", uuid), body)["schedule"], as_json)


@app.command("list")
@expand
def list_schedules(
    options: ListOptions,
    agent: OnlyAgent = None,
    status: Annotated[str | None, option("status", "active, paused, done or cancelled.")] = None,
) -> None:
    """List admins' and agents' schedules, newest first."""
    options.show(SCHEDULES, agent=agent, status=folded(status))


@app.command()
@expand
def show(uuid: Uuid, server: AdminOptions, as_json: AsJson = False) -> None:
    """Show a schedule in full."""
    print_fields(server.request("GET", v1("schedules", uuid))["schedule"], as_json)


@app.command()
@expand
def pause(uuid: Uuid, server: AdminOptions, as_json: AsJson = False) -> None:
    """Keep a schedule from firing."""
    _report(server.request("POST", v1("schedules", uuid, "pause"))["schedule"], as_json)


@app.command()
@expand
def resume(uuid: Uuid, server: AdminOptions, as_json: AsJson = False) -> None:
    """Let a paused schedule fire again, from its next slot."""
    _report(server.request("POST", v1("schedules", uuid, "resume"))["schedule"], as_json)


@app.command()
@expand
def cancel(uuid: Uuid, server: AdminOptions, as_json: AsJson = False) -> None:
    """End a schedule for good, and its turn if that still waits."""
    _report(server.request("DELETE", v1("schedules", uuid))["schedule"], as_json)
