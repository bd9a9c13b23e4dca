"""`wakeline daemon`."""

import os
from pathlib import Path
from typing import Annotated

import typer

from wakeline.cli.files import read_text
from wakeline.cli.options import RUN, expand, option
from wakeline.cli.runner_options import DAEMON, RunnerOptions
from wakeline.daemon.settings import DEFAULT_URL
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
) -> None:
    """Run one agent's turns."""
    import uvloop

    from wakeline.cli.serve import stop_on_signal
    from wakeline.daemon.core import Daemon

    if not options.chosen:
        raise BadRequest(
            "Choose a runner: --runner claude|codex|echo, --acp 'CMD', --handler MODULE:FUNCTION or -- CMD"
        )
    key = _agent_key(key_file)

    async def until_signalled() -> None:
        stop = stop_on_signal()
        await Daemon(url, key, options.make_runner(), options.settings()).run(stop)

    uvloop.run(until_signalled())


def _agent_key(key_file: Path | None) -> str:
    # Taken out of the environment, so that not even a process that a handler starts inherits it.
    key = os.environ.pop("WAKELINE_API_KEY", "")
    if key_file:
        key = read_text(key_file)
    if not key.strip():
        raise BadRequest("Give the agent's key in WAKELINE_API_KEY or with --key-file")
    return key
