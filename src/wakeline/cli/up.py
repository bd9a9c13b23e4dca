"""`wakeline up`: runs the gateway and one agent's daemon."""

import shlex
import time
from typing import TYPE_CHECKING

import typer

from wakeline.cli.options import RUN, ServeOptions, expand
from wakeline.cli.output import say
from wakeline.cli.runner_options import RunnerOptions
from wakeline.cli.serve import stop_on_signal
from wakeline.errors import Refusal

if TYPE_CHECKING:
    from wakeline.server.lifecycle import RunningServer

app = typer.Typer()

_SHORTEST_RESTART_GAP_S = 2
_ECHO_ADVICE = """
The agent only echoes. For a real one, start again with one of:
  --runner claude    --runner codex    --acp 'CMD'    --handler MODULE:FUNCTION    -- CMD ARG…"""


@app.command(rich_help_panel=RUN)
@expand
def up(options: ServeOptions, runner: RunnerOptions) -> None:
    """Run the gateway and an agent, making all they need on first use."""
    import asyncio

    import uvloop

    from wakeline.agent.containment.secrets import blank_urls_in_command_line
    from wakeline.server.lifecycle import run_server

    blank_urls_in_command_line()

    async def until_signalled() -> None:
        stop = stop_on_signal()
        async with run_server(options.settings()) as server:
            working = asyncio.create_task(_run_agent(server, options, runner))
            stopping = asyncio.create_task(stop.wait())
            await asyncio.wait([working, stopping], return_when=asyncio.FIRST_COMPLETED)
            stopping.cancel()
            # The daemon stops before the server, so that it can hand its running turns back.
            working.cancel()
            await asyncio.wait([working])
            if not working.cancelled():
                working.result()

    uvloop.run(until_signalled())


async def _run_agent(server: "RunningServer", options: ServeOptions, runner: RunnerOptions) -> None:
    """Runs the daemon until cancelled. After a first successful start, it is restarted whenever it exits."""
    import asyncio

    import structlog

    from wakeline.cli.bootstrap import ensure_agent, ensure_workspace
    from wakeline.cli.child_daemon import child_daemon
    from wakeline.workspace.identity.links import sign_in_link

    services, log = server.services, structlog.get_logger()
    admin = await ensure_workspace(services.store)
    link: str | None = await services.store.write(admin.workspace_id, sign_in_link, services.public_url, admin.user_id)
    while True:
        started = time.monotonic()
        try:
            key = await services.store.write(admin.workspace_id, ensure_agent, services.vault)
            async with child_daemon(server.url, key, runner, services.store.settings.data) as daemon:
                if link:
                    _greet(server.url, link, options, runner)
                    link = None
                log.warning("the daemon ended; starting it again", status=await daemon.wait())
        except Refusal as refusal:
            if link:
                raise
            log.warning("trying the daemon again", reason=refusal.message)
        await asyncio.sleep(started + _SHORTEST_RESTART_GAP_S - time.monotonic())


def _greet(url: str, link: str, options: ServeOptions, runner: RunnerOptions) -> None:
    data = f" --data {shlex.quote(str(options.data.expanduser().absolute()))}" if options.data else ""
    say(f"""Wakeline is listening on {url}

Chat with the agent at this one-time sign-in link:
  {link}
Or, in another terminal:
  wakeline send agent "hello"{data}
  wakeline connect slack{data}
{_ECHO_ADVICE if runner.echoes else ""}""")
