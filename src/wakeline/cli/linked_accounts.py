"""`wakeline link`: links people's provider accounts to their users."""

from typing import Annotated

import typer

from wakeline.cli.admin import AdminOptions, v1
from wakeline.cli.listing import Listing, ListOptions
from wakeline.cli.options import AsJson, Uuid, expand, folded, option
from wakeline.cli.output import print_fields, print_json, say
from wakeline.errors import BadRequest

app = typer.Typer(help="Link people's accounts at providers to their users.", no_args_is_help=True)

_PATH = "linked-accounts"
_LINKS = Listing(
    v1(_PATH),
    "linked_accounts",
    {
        "uuid": "uuid",
        "user": "user_name",
        "provider": "adapter",
        "id": "sender_id",
        "name": "sender_name",
        "status": "status",
        "notify": "notify",
    },
    "No account is linked; `wakeline link code` starts a link.",
)


@app.command()
@expand
def code(server: AdminOptions, as_json: AsJson = False) -> None:
    """Print a code that you send to an agent from the account to be linked."""
    made = server.request("POST", v1(_PATH, "code"))
    if as_json:
        print_json(made)
        return
    say(made["code"])
    say("Send it to an agent within ten minutes. Then run `wakeline link list` and `wakeline link confirm`.", err=True)


@app.command("list")
@expand
def list_links(
    options: ListOptions, user: Annotated[str | None, option("user", "Only this user's.", metavar="UUID")] = None
) -> None:
    """List the linked accounts: everyone's for an admin, else your own."""
    options.show(_LINKS, user=folded(user))


@app.command()
@expand
def confirm(uuid: Uuid, server: AdminOptions, as_json: AsJson = False) -> None:
    """Say that the account which sent your code is yours."""
    print_fields(server.request("POST", v1(_PATH, uuid, "confirm"))["linked_account"], as_json)


@app.command()
@expand
def add(
    user: Annotated[str, typer.Argument(metavar="USER", help="A uuid from `wakeline user list`.")],
    binding: Annotated[str, typer.Argument(metavar="AGENT/BINDING", help="A binding at the account's provider.")],
    sender: Annotated[str, typer.Argument(metavar="SENDER", help="The provider's id of the account.")],
    server: AdminOptions,
    as_json: AsJson = False,
) -> None:
    """Link an account without a code. It is for admins."""
    agent_uid, _, binding_name = binding.partition("/")
    if not binding_name:
        raise BadRequest("Name the binding as AGENT/BINDING")
    body = {"user_uuid": user, "agent_uid": agent_uid, "binding_name": binding_name, "sender_id": sender}
    print_fields(server.request("POST", v1(_PATH), body)["linked_account"], as_json)


@app.command()
@expand
def notify(uuid: Uuid, server: AdminOptions, off: Annotated[bool, option("off", "Stop sending them.")] = False) -> None:
    """Send the person's notifications and approvals to this account, as direct messages."""
    server.request("PATCH", v1(_PATH, uuid), {"notify": not off})
    say("This account gets no direct messages." if off else "Notifications and approvals now go to this account.")


@app.command()
@expand
def remove(uuid: Uuid, server: AdminOptions) -> None:
    """Unlink an account. It is then treated as any other sender."""
    server.request("DELETE", v1(_PATH, uuid))
    say("Removed.")
