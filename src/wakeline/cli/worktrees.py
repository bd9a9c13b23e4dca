"""`wakeline worktrees`: lists the checkouts that a daemon has made on this machine."""

from datetime import UTC, datetime
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from wakeline.cli.options import INSPECT, AsJson, option
from wakeline.cli.output import Columns, Row, print_rows, short_time

if TYPE_CHECKING:
    from wakeline.agent.daemon.checkouts.checkout import Checkout

app = typer.Typer()

_COLUMNS: Columns = {
    "branch": "branch",
    "state": lambda row: f"kept for {row['holds']}" if row["state"] == "kept" else row["state"],
    "last used": lambda row: short_time(row["used_at"]),
    "session": "session_id",
    "path": "path",
}


@app.command(rich_help_panel=INSPECT)
def worktrees(
    cwd: Annotated[
        list[str] | None, option("cwd", "As for the daemon. By default the current directory.", metavar="NAME=DIR")
    ] = None,
    clone_into: Annotated[str | None, option("clone-into", "As for the daemon.", metavar="DIR")] = None,
    as_json: AsJson = False,
) -> None:
    """List the sessions' git worktrees on this machine, and what keeps each."""
    import asyncio

    from wakeline.agent.daemon.checkouts.worktrees import checkouts_of
    from wakeline.agent.daemon.directories import Directories
    from wakeline.agent.daemon.settings import Settings
    from wakeline.agent.runners.command import CommandRunner

    repositories = Directories(Settings(cwd=cwd or (), clone_into=clone_into), CommandRunner).repositories()
    found = [checkout for repository in repositories for checkout in checkouts_of(repository) if checkout.exists]
    rows = [asyncio.run(_describe(checkout)) for checkout in sorted(found, key=lambda it: -it.record.used_at)]
    looked_in = ", ".join(str(it.root) for it in repositories) or f"{Path.cwd()}, which is no git repository"
    print_rows(rows, _COLUMNS, f"No worktrees of {looked_in}. Name the daemon's directories with --cwd.", as_json)


async def _describe(checkout: "Checkout") -> Row:
    from wakeline.agent.daemon.checkouts.git import GitFailed
    from wakeline.agent.daemon.checkouts.records import SPARE

    with checkout.records.if_free(checkout.key) as is_free:
        in_use = not is_free
    try:
        holds = await checkout.why_kept()
    except GitFailed as error:
        holds = f"what git cannot read ({error})"
    return {
        "path": str(checkout.path),
        "repository": str(checkout.repository.root),
        "branch": await checkout.branch(),
        "state": "spare" if checkout.key == SPARE else "in use" if in_use else "kept" if holds else "saved",
        "holds": holds,
        "session_id": checkout.record.session_id,
        "used_at": datetime.fromtimestamp(checkout.record.used_at, UTC).isoformat(),
    }
