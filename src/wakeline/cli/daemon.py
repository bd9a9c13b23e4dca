"""`wakeline daemon`: runs one agent's turns against a gateway."""

import contextlib
import os
from pathlib import Path
from typing import Annotated

import typer

from wakeline.agent.daemon.settings import DEFAULT_URL
from wakeline.cli.files import read_text
from wakeline.cli.options import RUN, expand, option
from wakeline.cli.runner_options import DAEMON, RunnerOptions
from wakeline.common.data_folder import DataFolder, default_data_folder
from wakeline.errors import BadRequest

app = typer.Typer()


@app.command(rich_help_panel=RUN)
@expand
def daemon(
    options: RunnerOptions,
    url: Annotated[str, option("url", "The gateway.", DAEMON)] = DEFAULT_URL,
    key_file: Annotated[
        Path | None, option("key-file", "Holds the agent's key, instead of WAKELINE_API_KEY.", DAEMON)
    ] = None,
    data: Annotated[
        Path | None,
        option("data", "A server's data folder, to hide from the agent.", DAEMON, metavar="DIR", readable=False),
    ] = None,
) -> None:
    """Run one agent's turns."""
    import uvloop

    from wakeline.agent.containment.secrets import restart_without_server_secrets
    from wakeline.agent.daemon.core import Daemon
    from wakeline.cli.serve import stop_on_signal

    if not options.chosen:
        raise BadRequest(
            "Choose a runner: --runner claude|codex|echo, --acp 'CMD', --handler MODULE:FUNCTION or -- CMD"
        )
    restart_without_server_secrets()
    key = _agent_key(key_file)
    folders = [default_data_folder(), *([data] if data else [])]
    if options.needs_containment:
        # Only a folder that exists can be hidden, and its server may start later.
        with contextlib.suppress(BadRequest):
            DataFolder(folders[-1]).create()
    runner = options.contained_runner(folders, [key_file.expanduser()] if key_file else [])

    async def until_signalled() -> None:
        stop = stop_on_signal()
        await Daemon(url, key, runner, options.settings()).run(stop)

    uvloop.run(until_signalled())


def _agent_key(key_file: Path | None) -> str:
    # The key is removed from the environment, so that no process that a handler starts inherits it.
    key = os.environ.pop("WAKELINE_API_KEY", "")
    if key_file:
        key = read_text(key_file)
    if not key.strip():
        raise BadRequest("Give the agent's key in WAKELINE_API_KEY or with --key-file")
    return key
