"""`wakeline agent`, `user` and `key`: manage agents, users and their API keys."""

from typing import TYPE_CHECKING, Annotated

import typer

from wakeline.cli.admin import AdminOptions, v1
from wakeline.cli.listing import Listing, ListOptions
from wakeline.cli.options import AgentUid, AsJson, Uuid, expand, folded, named, option
from wakeline.cli.output import Row, created, print_fields, print_json, print_rows, say, short_time, state_name

if TYPE_CHECKING:
    from wakeline.agent.client import Client
from wakeline.common.clock import elapsed_text

agents = typer.Typer(help="Add, list, rename, pause and remove agents.", no_args_is_help=True)
users = typer.Typer(help="Add, change and remove people.", no_args_is_help=True)
keys = typer.Typer(help="Issue, rotate and revoke API keys.", no_args_is_help=True)

AGENTS = Listing(
    v1("agents"),
    "agents",
    {
        "uid": "uid",
        "name": "name",
        "state": state_name,
        "online": "online",
        "paused": lambda agent: (agent.get("pause") or {}).get("reason"),
        "running": "running_turns",
        "pending": "pending_turns",
        "oldest": lambda agent: agent.get("queue") and elapsed_text(agent["queue"]["age_s"]),
    },
    "There is no agent yet; `wakeline agent add UID` adds one.",
)
_USERS = Listing(v1("users"), "users", {"uuid": "uuid", "name": "name", "email": "email", "role": "role"})
_KEYS = Listing(
    v1("keys"),
    "keys",
    {
        "uuid": "uuid",
        "owner": lambda key: f"{key['owner_type']} {key['owner_name']}",
        "label": "label",
        "ends with": "ends_with",
        "created": created,
        "expires": lambda key: short_time(key["expires_at"]),
    },
)

Name = Annotated[str | None, option("name", "The name that people see.")]
Email = Annotated[str | None, option("email", "The address to sign in with.")]
Role = Annotated[str | None, option("role", "An admin can configure the workspace.", metavar="member|admin")]


def _print_with_key(made: Row, shown: Row, as_json: bool) -> None:
    if as_json:
        print_json(made)
    else:
        print_fields({**shown, "api_key": made["api_key"]})
        say("The key is shown only this once.", err=True)


@agents.command("add")
@expand
def add_agent(uid: AgentUid, server: AdminOptions, name: Name = None, as_json: AsJson = False) -> None:
    """Add an agent, and print the key for its daemon."""
    made = server.request("POST", v1("agents"), named(uid=uid, name=name))
    _print_with_key(made, made["agent"], as_json)


@agents.command("list")
@expand
def list_agents(options: ListOptions) -> None:
    """List the agents, and whether their daemons are online."""
    options.show(AGENTS)


@agents.command("change")
@expand
def change_agent(
    uid: AgentUid,
    server: AdminOptions,
    name: Name = None,
    new_uid: Annotated[str | None, option("new-uid", "The name in commands and routes.", metavar="UID")] = None,
    may_delegate_to: Annotated[
        str | None, option("may-delegate-to", "The agents that it may hand work to; '' for none.", metavar="UID,…")
    ] = None,
    as_json: AsJson = False,
) -> None:
    """Rename an agent, or let it delegate. Its keys, bindings and conversations stay."""
    delegates = None if may_delegate_to is None else may_delegate_to.replace(",", " ").split()
    body = named(name=name, uid=new_uid, may_delegate_to=delegates)
    print_fields(server.request("PATCH", v1("agents", uid), body)["agent"], as_json)


@agents.command("pause")
@expand
def pause_agent(uid: AgentUid, server: AdminOptions, as_json: AsJson = False) -> None:
    """Keep an agent from starting turns. Running ones finish, new ones wait, and people who ask are told."""
    agent = server.request("POST", v1("agents", uid, "pause"))["agent"]
    print_json(agent) if as_json else say(f"Paused. Turns still running: {agent['running_turns']}.")


@agents.command("resume")
@expand
def resume_agent(uid: AgentUid, server: AdminOptions, as_json: AsJson = False) -> None:
    """Let a paused agent start its turns again."""
    agent = server.request("POST", v1("agents", uid, "resume"))["agent"]
    print_json(agent) if as_json else say(f"Resumed. Turns waiting: {agent['pending_turns']}.")


@agents.command("remove")
@expand
def remove_agent(uid: AgentUid, server: AdminOptions) -> None:
    """End an agent's keys, bindings, schedules and unfinished turns. Its work keeps its author."""
    server.request("DELETE", v1("agents", uid))
    say("Removed.")


@users.command("add")
@expand
def add_user(
    name: Annotated[str, typer.Argument(metavar="NAME")],
    server: AdminOptions,
    email: Email = None,
    role: Role = None,
    as_json: AsJson = False,
) -> None:
    """Add a person, and print their key. `wakeline sign-in-link --user UUID` lets them into the console."""
    made = server.request("POST", v1("users"), named(name=name, email=email, role=role))
    _print_with_key(made, made["user"], as_json)


@users.command("list")
@expand
def list_users(options: ListOptions) -> None:
    """List the people."""
    options.show(_USERS)


@users.command("change")
@expand
def change_user(
    uuid: Uuid,
    server: AdminOptions,
    name: Name = None,
    email: Email = None,
    role: Role = None,
    timezone: Annotated[str | None, option("timezone", "Their own zone; '' for none.", metavar="ZONE")] = None,
    as_json: AsJson = False,
) -> None:
    """Change a person's name, address, role or time zone."""
    body = named(name=name, email=email, role=role, timezone=timezone)
    print_fields(server.request("PATCH", v1("users", uuid), body)["user"], as_json)


@users.command("remove")
@expand
def remove_user(uuid: Uuid, server: AdminOptions) -> None:
    """End a person's keys and sessions. Their work keeps its author."""
    server.request("DELETE", v1("users", uuid))
    say("Removed.")


@keys.command("add")
@expand
def add_key(
    server: AdminOptions,
    agent: Annotated[str | None, option("agent", "A key for this agent.", metavar="UID")] = None,
    user: Annotated[str | None, option("user", "A key for this person.", metavar="UUID")] = None,
    label: Annotated[str, option("label", "What the key is for.")] = "",
    as_json: AsJson = False,
) -> None:
    """Issue a key; by default, one of your own."""
    made = server.request("POST", v1("keys"), named(agent_uid=agent, user_uuid=folded(user), label=label))
    _print_with_key(made, made, as_json)


@keys.command("list")
@expand
def list_keys(server: AdminOptions, as_json: AsJson = False) -> None:
    """List the keys that work."""

    async def with_owners(client: "Client") -> list[Row]:
        names = {user["uuid"]: user["name"] for user in await _USERS.fetch(client)}
        names |= {agent["uuid"]: agent["uid"] for agent in await AGENTS.fetch(client)}
        return [{**key, "owner_name": names.get(key["owner_uuid"])} for key in await _KEYS.fetch(client)]

    print_rows(server.run(with_owners), _KEYS.columns, "There is no key.", as_json)


@keys.command("rotate")
@expand
def rotate_key(
    uuid: Uuid,
    server: AdminOptions,
    grace_s: Annotated[float, option("grace-s", "How long the old key still works.", min=0)] = 0,
    as_json: AsJson = False,
) -> None:
    """Replace a key with a new one."""
    made = server.request("POST", v1("keys", uuid, "rotate"), {"grace_s": grace_s})
    _print_with_key(made, made, as_json)


@keys.command("revoke", hidden=True)
@keys.command("remove")
@expand
def remove_key(uuid: Uuid, server: AdminOptions) -> None:
    """Revoke a key at once, closing its streams."""
    server.request("DELETE", v1("keys", uuid))
    say("Revoked.")
