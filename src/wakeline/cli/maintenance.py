"""Commands that back up, restore, move and re-encrypt an installation. They use the database directly."""

import os
from pathlib import Path
from typing import Annotated

import typer

from wakeline.cli.database import with_store
from wakeline.cli.options import StoreOptions, expand, option
from wakeline.common.data_folder import DataFolder
from wakeline.errors import BadRequest

app = typer.Typer()

_PANEL = "Maintenance"

secret_key = typer.Typer(help="The key that encrypts providers' credentials.", no_args_is_help=True)
app.add_typer(secret_key, name="secret-key", rich_help_panel=_PANEL)


@app.command(rich_help_panel=_PANEL)
@expand
def backup(file: Annotated[Path, typer.Argument(help="A new file.")], options: StoreOptions) -> None:
    """Write the whole installation to one file, while it runs, and verify the file."""
    from wakeline.server.ops.backup import back_up

    back_up(options.settings(), file)
    typer.echo(f"Wrote {file}. It holds the secret key and every message: keep it private.")


@app.command(rich_help_panel=_PANEL)
@expand
def restore(file: Annotated[Path, typer.Argument(help="Made by `wakeline backup`.")], options: StoreOptions) -> None:
    """Restore a backup into an empty data folder or database."""
    from wakeline.server.database import server_lock
    from wakeline.server.ops import backup

    settings = options.settings()
    with server_lock(settings):
        recovered = backup.restore(settings, file)
    typer.echo(f"Restored {file}. Keys revoked since the backup work again: revoke them anew.")
    typer.echo(f"Unsent replies, now of unknown outcome: {recovered.replies_in_doubt}")
    typer.echo(f"Unfinished turns, now held: {recovered.held_turns}")
    if recovered.held_turns:
        typer.echo("They may have run since the backup. `wakeline resume` runs them; with --cancel it drops them.")


@app.command(rich_help_panel=_PANEL)
@expand
def resume(options: StoreOptions, cancel: Annotated[bool, option("cancel", "Cancel them instead.")] = False) -> None:
    """Run the turns that a restore has held."""
    from wakeline.server.ops import recovery

    count = with_store(options.settings(), lambda store: recovery.resume(store, cancel=cancel))
    typer.echo(f"Turns {'cancelled' if cancel else 'resumed'}: {count}")


@app.command(rich_help_panel=_PANEL)
@expand
def move_to_postgres(options: StoreOptions) -> None:
    """Move a stopped SQLite installation to the empty database at --database-url."""
    from wakeline.server.database import server_lock
    from wakeline.server.ops import backup

    settings = options.settings()
    if not settings.database_url:
        raise BadRequest("Give the empty PostgreSQL database to move to as --database-url")
    with server_lock(settings.model_copy(update={"database_url": None})):
        rows, kept = backup.move_to_postgres(settings)
    typer.echo(f"Moved {rows} rows. The SQLite file is kept as {kept}.")
    typer.echo("Start the server with --database-url, and give every instance this installation's secret key.")


@secret_key.command()
@expand
def rotate(options: StoreOptions) -> None:
    """Encrypt all stored credentials with a new secret key. Stop every server first.

    The new key is WAKELINE_NEW_SECRET_KEY, or else a random one. If the command is interrupted, run it again.
    """
    from wakeline.server.database import server_lock
    from wakeline.server.ops.backup import require_sqlite
    from wakeline.server.ops.secret_key import rotate_secret_key

    settings = options.settings()
    folder = DataFolder(settings.data)
    if not settings.database_url:
        require_sqlite(folder)
    with server_lock(settings):
        rotation = rotate_secret_key(settings, os.environ.get("WAKELINE_NEW_SECRET_KEY", "").strip() or None)
    typer.echo(f"Configs encrypted anew: {rotation.configs}")
    if rotation.unreadable:
        typer.echo(f"Configs that the old key did not open either, and that must be saved again: {rotation.unreadable}")
    if settings.secret_key:
        typer.echo("Set WAKELINE_SECRET_KEY to the new key for every instance, then start them.")
    else:
        typer.echo(f"The new key is in {folder.secret_key}. Copy it to any instance that has another data folder.")
    typer.echo("Earlier backups hold the old key. Make a new one.")
