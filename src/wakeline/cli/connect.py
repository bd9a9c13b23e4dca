"""`wakeline connect`: guides the user through a provider's credentials, checks them and saves the binding."""

import re
import shlex
import sys
from dataclasses import dataclass
from typing import TYPE_CHECKING, Annotated, Any

import typer

from wakeline.cli.admin import AdminOptions, v1
from wakeline.cli.binding_options import ConfigOptions, RuleOptions
from wakeline.cli.bindings import NewName, Provider, binding_path, find_binding
from wakeline.cli.config_prompts import ConfigPrompts
from wakeline.cli.identity import AGENTS
from wakeline.cli.options import SET_UP, AsJson, expand, folded, named, option
from wakeline.cli.output import Row, print_json, say
from wakeline.errors import BadRequest, NotFound

if TYPE_CHECKING:
    from wakeline.agent.client import Client

app = typer.Typer()

_PAIRING_S = 3600


@dataclass
class ConnectOptions(AdminOptions):
    agent: Annotated[str | None, option("agent", "Needed if there are several.", metavar="UID")] = None
    name: NewName = None
    force: Annotated[bool, option("force", "Save the binding even if the check fails.")] = False
    no_input: Annotated[bool, option("no-input", "Ask nothing and do not wait, as without a terminal.")] = False
    as_json: AsJson = False

    @property
    def asks(self) -> bool:
        return sys.stdin.isatty() and not self.no_input and not self.as_json


@app.command(rich_help_panel=SET_UP)
@expand
def connect(provider: Provider, options: ConnectOptions, config: ConfigOptions, rules: RuleOptions) -> None:
    """Connect an agent to a provider: get credentials, check them, pair.

    Run it again to replace a binding's credentials; its rules and URLs stay.
    """
    given, name = config.values(), options.name or provider
    agent = _choose_agent(options)
    uid = agent["uid"]
    setup = options.request("GET", v1("agents", uid, "signal-setup", provider))["setup"]
    existing = options.run(lambda client: find_binding(client, uid, name))
    saved = named(**existing["config"]) | dict.fromkeys(existing["secrets_set"], True) if existing else {}
    if setup["guide"] and (options.asks or not (given or existing)):
        say(_plain(setup["guide"]) + "\n", err=True)

    prompts = ConfigPrompts(setup["config_schema"], setup["ways"], given, saved, options.asks)
    values = prompts.config()
    check = _check(options, binding_path(uid, name, "check"), {"adapter": setup["adapter_id"], "config": values})
    method, path = ("PATCH", binding_path(uid, name)) if existing else ("PUT", binding_path(uid, provider, name))
    body = rules.body() | {"config": values if existing else named(**values)}
    binding = options.request(method, path, body)["signal_binding"]
    code = options.request("POST", binding_path(uid, name, "pairing-code"))["code"] if setup["pairs_owner"] else None
    steps = _plain(check["next_steps"]).replace("/INSTANCE_ID/", f"/{binding['instance_id']}/")

    if options.as_json:
        result = {"signal_binding": binding, "check": {**check, "next_steps": steps}}
        print_json(result | {"generated": prompts.generated, "pairing_code": code})
        return
    say(f"Saved the binding {binding['name']} of {uid}.")
    for field, secret in prompts.generated.items():
        say(f"\nThe `{field}` to enter at the provider, shown only this once:\n  {secret}")
    if steps:
        say(f"\n{steps}")
    for field in prompts.placeholders:
        again = shlex.join(["wakeline", "connect", provider, "--agent", uid, "--name", binding["name"]])
        say(f"\nIts calls are refused until you give the `{field}` that it makes. The URL stays the same:")
        say(f"  {again} --set-file {field}=FILE")
    if binding["config"].get("preset") and not (binding["deliver_to"] or binding["config"].get("reply_url")):
        say("\nWithout --deliver-to BINDING:CHANNEL, the agent's replies show only in the trace.")
    if not agent["online"]:
        say(f"\nNo daemon is online for {uid}, so messages will wait for `wakeline daemon` or `wakeline up`.")
    if code:
        say(f"\nTo pair yourself as its owner, send it this code within an hour, in a message or a mention:\n  {code}")
        if options.asks and not binding["approvers"]:
            _wait_for_pairing(options, uid, name)


def _choose_agent(options: ConnectOptions) -> Row:
    agents = {agent["uid"]: agent for agent in options.run(AGENTS.fetch)}
    if not agents:
        raise NotFound(AGENTS.empty.rstrip("."))
    uids = ", ".join(sorted(agents))
    uid = options.agent or (next(iter(agents)) if len(agents) == 1 else None)
    if uid is None and options.asks:
        uid = typer.prompt(f"Which agent ({uids})", err=True)
    if folded(uid) not in agents:
        raise BadRequest(f"Choose the agent with --agent: {uids}")
    return agents[folded(uid)]


def _check(options: ConnectOptions, path: str, draft: dict[str, Any]) -> Row:
    """Checks the config before it is saved, since a saved binding at once starts taking its account's events."""
    check: Row = options.request("POST", path, draft)["check"]
    if check["error"] and not options.force:
        raise BadRequest(f"{check['error']}\nNothing was saved. With --force it is saved all the same")
    if check["account"]:
        say(f"Checked {check['account']}.", err=True)
    for finding in filter(None, [check["error"], *check["problems"], *check["warnings"]]):
        say(f"Warning: {finding}", err=True)
    if check["problems"] and options.asks:
        typer.confirm("Save it all the same?", default=True, abort=True, err=True)
    return check


def _wait_for_pairing(options: ConnectOptions, uid: str, name: str) -> None:
    import asyncio

    from wakeline.cli.event_stream import watch

    async def approvers(client: "Client") -> list[str] | None:
        binding = await find_binding(client, uid, name)
        if binding is None:
            raise NotFound("The binding has been removed")
        return binding["approvers"] or None

    say("Waiting for it. After Ctrl-C the code still works.", err=True)
    try:
        paired = asyncio.run(asyncio.wait_for(watch(options, approvers), _PAIRING_S))
    except TimeoutError:
        raise BadRequest(f"The code has expired; `wakeline binding pair {uid} {name}` prints another") from None
    say(f"Paired with {paired[-1]}. Write to the agent there, and it replies.")


def _plain(markdown: str) -> str:
    """Strips fences and bold marks. The text is not wrapped, so that a manifest or a URL can be copied."""
    return re.sub(r"^```.*\n?|\*\*", "", markdown, flags=re.MULTILINE).strip()
