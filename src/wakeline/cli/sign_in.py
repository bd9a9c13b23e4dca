"""`wakeline sign-in-link`: prints a one-time link to the console."""

from typing import TYPE_CHECKING, Annotated

import typer

from wakeline.cli.admin import AdminOptions, v1
from wakeline.cli.database import with_store
from wakeline.cli.options import RUN, DatabaseUrl, PublicUrl, expand, folded, option
from wakeline.cli.output import say
from wakeline.errors import Unavailable

if TYPE_CHECKING:
    from wakeline.common.settings import Settings
    from wakeline.store.store import Store

app = typer.Typer()


@app.command("sign-in-link", rich_help_panel=RUN)
@expand
def print_link(
    server: AdminOptions,
    user: Annotated[str | None, option("user", "Whom it signs in; by default the first admin.", metavar="UUID")] = None,
    database_url: DatabaseUrl = None,
    public_url: PublicUrl = None,
) -> None:
    """Print a link that signs in to the console once, within an hour.

    A running server makes it. Otherwise it is written into the database, and leads to --public-url.
    """
    if server.url or server.folder.read_local_access():
        try:
            say(server.request("POST", v1("sign-in-links"), {"user_uuid": folded(user)})["url"])
            return
        except Unavailable:
            if server.url:
                raise

    from wakeline.common.settings import load_settings

    settings = load_settings(data=server.data, database_url=database_url, public_url=public_url)
    say(with_store(settings, lambda store: _write_link(store, settings, folded(user), folded(server.workspace))))
    say("No server is running on this data folder. The link works once one does.", err=True)


async def _write_link(store: "Store", settings: "Settings", user_id: str | None, workspace_id: str | None) -> str:
    from wakeline.workspace.identity.links import sign_in_link
    from wakeline.workspace.identity.workspaces import first_admin, member

    user = await (store.read(member, user_id) if user_id else store.read(first_admin, workspace_id))
    url = (settings.public_url or f"http://127.0.0.1:{settings.port}").rstrip("/")
    return await store.write(user.workspace_id, sign_in_link, url, user.user_id)
