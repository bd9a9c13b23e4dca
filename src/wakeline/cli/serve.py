"""`wakeline serve`: runs the gateway until it gets SIGINT or SIGTERM."""

import gc
import importlib
import signal
from typing import TYPE_CHECKING

import typer

from wakeline.cli.options import RUN, ServeOptions, expand

if TYPE_CHECKING:
    import asyncio

app = typer.Typer()


def stop_on_signal() -> "asyncio.Event":
    import asyncio

    stop = asyncio.Event()
    for number in (signal.SIGINT, signal.SIGTERM):
        asyncio.get_running_loop().add_signal_handler(number, stop.set)
    return stop


def load_server() -> None:
    """Imports make many objects and next to no garbage, so the server's are quicker without the collector."""
    gc.disable()
    importlib.import_module("wakeline.server.lifecycle")
    gc.freeze()
    gc.enable()


@app.command(rich_help_panel=RUN)
@expand
def serve(options: ServeOptions) -> None:
    """Run the gateway."""
    load_server()
    import uvloop

    from wakeline.agent.containment.secrets import blank_urls_in_command_line
    from wakeline.common import service_manager
    from wakeline.server.lifecycle import run_server
    from wakeline.workspace.identity.links import setup_link
    from wakeline.workspace.identity.workspaces import NO_WORKSPACE

    blank_urls_in_command_line()

    async def until_signalled() -> None:
        stop = stop_on_signal()
        async with run_server(options.settings()) as server:
            link = await server.services.store.write(NO_WORKSPACE, setup_link, server.services.public_url)
            typer.echo(f"Wakeline is listening on {server.url}")
            if link:
                typer.echo(f"Set up the first admin at this one-time link:\n  {link}")
            async with service_manager.reporting_ready():
                await stop.wait()

    uvloop.run(until_signalled())
