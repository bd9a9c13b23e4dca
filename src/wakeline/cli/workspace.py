"""`wakeline workspace`. It works on the database directly, whether or not a server is running."""

import asyncio
import json
from typing import Annotated

import typer

from wakeline.cli.options import AsJson, StoreOptions, expand

app = typer.Typer(help="Create and list workspaces.", no_args_is_help=True)


@app.command()
@expand
def create(name: Annotated[str, typer.Argument()], options: StoreOptions, as_json: AsJson = False) -> None:
    """Create a workspace with an admin, and print the admin's key."""
    from wakeline.identity import credentials
    from wakeline.identity.workspaces import create_workspace, new_workspace_id
    from wakeline.server.opening import open_store
    from wakeline.store.transaction import Tx

    def add(tx: Tx) -> dict[str, str]:
        admin = create_workspace(tx, name)
        key = credentials.issue(tx, "key", "user", admin.user_id)
        return {"companyUuid": admin.workspace_id, "userUuid": admin.user_id, "apiKey": key.token}

    async def run() -> dict[str, str]:
        async with open_store(options.settings()) as store:
            return await store.write(new_workspace_id(), add)

    made = asyncio.run(run())
    typer.echo(json.dumps(made) if as_json else "\n".join(f"{label}: {value}" for label, value in made.items()))
