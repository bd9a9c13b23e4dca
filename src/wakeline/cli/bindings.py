"""`wakeline binding`: adds, lists, changes and removes bindings."""

from typing import TYPE_CHECKING, Annotated

import typer

from wakeline.cli.admin import AdminOptions, v1
from wakeline.cli.binding_options import ConfigOptions, RuleOptions
from wakeline.cli.listing import Listing, ListOptions
from wakeline.cli.options import AgentUid, AsJson, BindingName, OnlyAgent, expand, folded, named, option
from wakeline.cli.output import Row, print_fields, say, state_name
from wakeline.errors import BadRequest, Conflict, NotFound

if TYPE_CHECKING:
    from wakeline.agent.client import Client

app = typer.Typer(help="Add, change and remove agents' links to providers.", no_args_is_help=True)

Provider = Annotated[
    str,
    typer.Argument(
        metavar="PROVIDER",
        help="slack, telegram, github, discord, teams, lark, wecom, dingtalk, whatsapp, line, email, matrix,"
        " webhook, a plugin, or a preset: alertmanager, grafana, sentry, pagerduty, gitlab, linear or stripe.",
    ),
]
NewName = Annotated[str | None, option("name", "The binding's name; by default the provider's.")]
ConfigRef = Annotated[str | None, option("config-ref", "Share another binding's account.", "Provider account")]


BINDINGS = Listing(
    v1("signal-bindings"),
    "signal_bindings",
    {"agent": "agent_uid", "name": "name", "provider": "adapter", "state": state_name, "config ref": "config_ref"},
    "There is no binding yet; `wakeline connect PROVIDER` adds one.",
)


def binding_path(agent: str, *rest: str) -> str:
    return v1("agents", agent, "signal-bindings", *rest)


async def find_binding(client: "Client", agent: str, name: str) -> Row | None:
    return next((found for found in await BINDINGS.fetch(client, agent=agent) if found["name"] == folded(name)), None)


def _print(binding: Row, as_json: bool) -> None:
    if as_json:
        print_fields(binding, as_json)
        return
    flat: dict[str, object] = {}
    for name, value in binding.items():
        if isinstance(value, dict) and value:
            flat |= {f"{name}.{field}": inner for field, inner in value.items()}
        else:
            flat[name] = value
    print_fields(flat)


@app.command()
@expand
def add(
    agent: AgentUid,
    provider: Provider,
    server: AdminOptions,
    config: ConfigOptions,
    rules: RuleOptions,
    name: NewName = None,
    config_ref: ConfigRef = None,
    as_json: AsJson = False,
) -> None:
    """Add a binding as given. `wakeline connect` also guides you and checks it."""
    chosen = name or provider
    body = rules.body() | named(config=named(**config.values()) or None, config_ref=folded(config_ref))

    async def create(client: "Client") -> Row:
        if await find_binding(client, agent, chosen):
            raise Conflict(f"The agent has a binding named {chosen}. Use `wakeline binding change`, or another --name")
        made: Row = (await client.request("PUT", binding_path(agent, provider, chosen), json=body))["signal_binding"]
        return made

    _print(server.run(create), as_json)


@app.command("list")
@expand
def list_bindings(options: ListOptions, agent: OnlyAgent = None) -> None:
    """List the bindings."""
    options.show(BINDINGS, agent=agent)


@app.command()
@expand
def show(agent: AgentUid, name: BindingName, server: AdminOptions, as_json: AsJson = False) -> None:
    """Show a binding's rules, health and webhook URLs."""
    binding = server.run(lambda client: find_binding(client, agent, name))
    if binding is None:
        raise NotFound("Binding not found; `wakeline binding list` shows them")
    _print(binding, as_json)


@app.command()
@expand
def change(
    agent: AgentUid,
    name: BindingName,
    server: AdminOptions,
    config: ConfigOptions,
    rules: RuleOptions,
    config_ref: ConfigRef = None,
    as_json: AsJson = False,
) -> None:
    """Change what the options name, and nothing else."""
    body = rules.body() | named(config=config.values() or None, config_ref=folded(config_ref))
    if not body:
        raise BadRequest("Nothing to change; `wakeline binding change --help` lists what can be")
    _print(server.request("PATCH", binding_path(agent, name), body)["signal_binding"], as_json)


@app.command()
@expand
def resume(agent: AgentUid, name: BindingName, server: AdminOptions) -> None:
    """Try credentials again that the provider had refused."""
    server.request("PATCH", binding_path(agent, name), {"config": {}})
    say("Its connection and waiting replies are being tried again.")


@app.command()
@expand
def pair(agent: AgentUid, name: BindingName, server: AdminOptions) -> None:
    """Print a code. Whoever sends it to the agent within an hour is trusted, and may allow tool requests."""
    say(server.request("POST", binding_path(agent, name, "pairing-code"))["code"])


@app.command()
@expand
def remove(agent: AgentUid, name: BindingName, server: AdminOptions) -> None:
    """Remove a binding. Its waiting turns are cancelled and its unsent replies fail."""
    server.request("DELETE", binding_path(agent, name))
    say("Removed.")
