"""`wakeline workspace`: creates and lists workspaces, directly in the database, and sets their time zone."""

from typing import Annotated

import typer

from wakeline.cli.admin import AdminOptions, v1
from wakeline.cli.database import with_store
from wakeline.cli.options import AsJson, StoreOptions, expand
from wakeline.cli.output import created, print_fields, print_json, print_rows, say

app = typer.Typer(help="Create and list workspaces, and set their time zone.", no_args_is_help=True)


@app.command()
@expand
def create(name: Annotated[str, typer.Argument()], options: StoreOptions, as_json: AsJson = False) -> None:
    """Create a workspace with an admin, and print the admin's key."""
    from wakeline.store.store import Store
    from wakeline.store.transaction import Tx
    from wakeline.workspace.identity import credentials
    from wakeline.workspace.identity.workspaces import create_workspace, next_workspace_id

    def add(tx: Tx) -> dict[str, str]:
        admin = create_workspace(tx, name)
        key = credentials.issue(tx, "key", "user", admin.user_id)
        return {"companyUuid": admin.workspace_id, "userUuid": admin.user_id, "apiKey": key.token}

    async def add_last(store: Store) -> dict[str, str]:
        return await store.write(await store.read(next_workspace_id), add)

    print_fields(with_store(options.settings(), add_last, create=True), as_json)


@app.command()
@expand
def timezone(
    server: AdminOptions,
    zone: Annotated[
        str | None, typer.Argument(metavar="[ZONE]", help="Such as Asia/Tokyo; empty follows the server's machine.")
    ] = None,
    as_json: AsJson = False,
) -> None:
    """Show or set the time zone that applies where neither the sender nor the binding has one."""
    method, body = ("GET", None) if zone is None else ("PATCH", {"timezone": zone})
    workspace = server.request(method, v1("workspace"), body)["workspace"]
    print_json(workspace) if as_json else say(workspace["timezone"])


@app.command("list")
@expand
def list_workspaces(options: StoreOptions, as_json: AsJson = False) -> None:
    """List the workspaces. Other commands act on the first unless --workspace names one."""
    from sqlalchemy import select

    from wakeline.common.clock import iso
    from wakeline.store.schema.identity import workspaces

    query = select(workspaces).order_by(workspaces.c.id)
    found = with_store(options.settings(), lambda store: store.read(lambda reader: reader.all(query)))
    rows = [{"uuid": row.id, "name": row.name, "created_at": iso(row.created_at)} for row in found]
    print_rows(rows, {"uuid": "uuid", "name": "name", "created": created}, "There is no workspace yet.", as_json)
