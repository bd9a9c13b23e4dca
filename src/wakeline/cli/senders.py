"""`wakeline sender`: lists, approves and blocks senders."""

from typing import Annotated, Any
from urllib.parse import quote

import typer

from wakeline.cli.admin import AdminOptions, v1
from wakeline.cli.listing import Listing, ListOptions
from wakeline.cli.options import Uuid, expand, folded, option
from wakeline.cli.output import say
from wakeline.cli.turns_and_outbox import Status
from wakeline.errors import BadRequest

app = typer.Typer(help="Approve and block those who write to agents.", no_args_is_help=True)

SENDERS = Listing(
    v1("senders"),
    "senders",
    {
        "uuid": "uuid",
        "binding": lambda sender: f"{sender['agent_uid']}/{sender['binding_name']}",
        "id": "id",
        "name": "name",
        "status": "status",
        "held": "held_messages",
    },
    "There is no such sender.",
)

Sender = Annotated[str, typer.Argument(metavar="SENDER", help="A uuid from the list; with --on, the provider's id.")]
On = Annotated[str | None, option("on", "The binding, for someone who is not listed yet.", metavar="AGENT/BINDING")]


@app.command("list")
@expand
def list_senders(options: ListOptions, status: Status = None) -> None:
    """List the senders who are held, approved or blocked."""
    options.show(SENDERS, status=folded(status))


@app.command()
@expand
def approve(sender: Sender, server: AdminOptions, on: On = None) -> None:
    """Trust a sender, and release their held messages."""
    released = _set_status(server, sender, on, "approve", "approved")["released"]
    say(f"Approved. Held messages released: {released}.")


@app.command()
@expand
def block(sender: Sender, server: AdminOptions, on: On = None) -> None:
    """Ignore a sender from now on, and drop their held messages."""
    _set_status(server, sender, on, "block", "blocked")
    say("Blocked.")


@app.command()
@expand
def forget(uuid: Uuid, server: AdminOptions) -> None:
    """Take back an approval or a block."""
    server.request("DELETE", v1("senders", uuid))
    say("Forgotten.")


def _set_status(server: AdminOptions, sender: str, on: str | None, verb: str, status: str) -> Any:
    if on is None:
        return server.request("POST", v1("senders", sender, verb))
    agent, _, binding = on.partition("/")
    return server.request("PUT", sender_path(agent, binding, sender), {"status": status})


def sender_path(agent: str, binding: str, sender: str) -> str:
    if not binding or not sender.strip(". "):
        raise BadRequest("Give the provider's id of the sender, and the binding as AGENT/BINDING")
    return f"{v1('agents', agent, 'senders', binding)}/{quote(sender.strip(), safe='', errors='replace')}"
