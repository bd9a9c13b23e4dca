"""`wakeline up`: runs the gateway and one agent's daemon, or the daemons of a configuration file."""

import shlex
import time
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from wakeline.cli.options import RUN, ServeOptions, expand, option
from wakeline.cli.output import say
from wakeline.cli.runner_options import RunnerOptions
from wakeline.cli.serve import load_server, stop_on_signal
from wakeline.errors import BadRequest, Refusal

if TYPE_CHECKING:
    import asyncio

    from wakeline.cli.configuration.reading import ConfigurationFile
    from wakeline.cli.daemon_process import Hidden
    from wakeline.server.lifecycle import RunningServer
    from wakeline.workspace.identity.workspaces import Member

app = typer.Typer()

_SHORTEST_RESTART_GAP_S = 2
_ECHO_ADVICE = """
The agent only echoes. For a real one, start again with one of:
  --runner claude    --runner codex    --acp 'CMD'    --handler MODULE:FUNCTION    -- CMD ARG…"""


@app.command(rich_help_panel=RUN)
@expand
def up(
    options: ServeOptions,
    runner: RunnerOptions,
    config: Annotated[
        Path | None, option("config", "Apply this file, and run its agents' daemons.", metavar="FILE")
    ] = None,
) -> None:
    """Run the gateway and an agent, making all they need on first use."""
    load_server()
    import asyncio

    import uvloop

    from wakeline.agent.containment.secrets import blank_urls_in_command_line
    from wakeline.server.lifecycle import run_server

    blank_urls_in_command_line()
    file = _read_configuration(config, runner) if config else None

    async def until_signalled() -> None:
        stop = stop_on_signal()
        async with run_server(options.settings()) as server:
            working = asyncio.create_task(_run_agents(server, options, runner, file))
            stopping = asyncio.create_task(stop.wait())
            await asyncio.wait([working, stopping], return_when=asyncio.FIRST_COMPLETED)
            stopping.cancel()
            # The daemons stop before the server, so that they can hand their running turns back.
            working.cancel()
            await asyncio.wait([working])
            if not working.cancelled():
                working.result()

    uvloop.run(until_signalled())


def _read_configuration(path: Path, runner: RunnerOptions) -> "ConfigurationFile":
    from wakeline.cli.configuration.reading import ConfigurationFile

    if runner.chosen:
        raise BadRequest("With --config, each agent's runner is named in its `daemon` table")
    file = ConfigurationFile(path)
    for daemon in file.daemons.values():
        daemon.voice_api_key = runner.voice_api_key
    return file


async def _run_agents(
    server: "RunningServer", options: ServeOptions, runner: RunnerOptions, file: "ConfigurationFile | None"
) -> None:
    """Runs the daemons until cancelled."""
    import asyncio

    from wakeline.cli.bootstrap import AGENT, ensure_workspace
    from wakeline.cli.daemon_process import Hidden
    from wakeline.common import service_manager
    from wakeline.workspace.identity.links import sign_in_link

    services = server.services
    admin = await ensure_workspace(services.store)
    daemons, hidden = {AGENT: runner}, Hidden(services.store.settings.data)
    if file:
        await _apply(server, admin, file)
        # The file says how agents are contained, so they must not be able to change it.
        files = [file.path.expanduser().absolute(), *file.secret_files]
        daemons, hidden = file.daemons, Hidden(hidden.data, files, file.variables)
    link = None
    if not service_manager.keeps_log():  # An agent that runs as the same user could read the link in that log.
        link = await services.store.write(admin.workspace_id, sign_in_link, services.public_url, admin.user_id)
    started = {uid: asyncio.Event() for uid in daemons}
    try:
        async with asyncio.TaskGroup() as group:
            for uid, daemon in daemons.items():
                group.create_task(_keep_running(server, admin.workspace_id, uid, daemon, hidden, started[uid]))
            for event in started.values():
                await event.wait()
            _greet(server.url, link, options, next(iter(daemons), AGENT), echoes=not file and runner.echoes)
            async with service_manager.reporting_ready():
                await asyncio.Event().wait()
    except ExceptionGroup as failures:
        raise failures.exceptions[0] from None


async def _apply(server: "RunningServer", admin: "Member", file: "ConfigurationFile") -> None:
    from wakeline.cli.configuration.writing import change_lines
    from wakeline.server.ops.configuration.apply import Applier, ApplyRequest

    services = server.services
    applier = Applier(services.store, services.vault, services.public_url)
    with file.locating_mistakes():
        changes = await applier.apply(admin.workspace_id, admin.user_id, ApplyRequest(**file.document))
    for line in change_lines(changes):
        say(line)


async def _keep_running(
    server: "RunningServer",
    workspace_id: str,
    uid: str,
    runner: RunnerOptions,
    hidden: "Hidden",
    started: "asyncio.Event",
) -> None:
    """After a first successful start, the daemon is restarted whenever it exits."""
    import asyncio

    from wakeline.cli.bootstrap import ensure_agent
    from wakeline.cli.daemon_process import child_daemon
    from wakeline.common.logs import log

    services = server.services
    while True:
        began = time.monotonic()
        try:
            key = await services.store.write(workspace_id, ensure_agent, services.vault, uid)
            async with child_daemon(server.url, key, runner, hidden) as daemon:
                started.set()
                log.warning("the daemon ended; starting it again", agent=uid, status=await daemon.wait())
        except Refusal as refusal:
            if not started.is_set():
                raise BadRequest(f"{refusal.message} for the agent `{uid}`") from None
            log.warning("trying the daemon again", agent=uid, reason=refusal.message)
        await asyncio.sleep(began + _SHORTEST_RESTART_GAP_S - time.monotonic())


def _greet(url: str, link: str | None, options: ServeOptions, uid: str, *, echoes: bool) -> None:
    data = f" --data {shlex.quote(str(options.data.expanduser().absolute()))}" if options.data else ""
    say(f"""Wakeline is listening on {url}

Chat with the agent at {"this one-time sign-in link" if link else "the link that this command prints"}:
  {link or f"wakeline sign-in-link{data}"}
Or, in another terminal:
  wakeline send {shlex.quote(uid)} "hello"{data}
  wakeline connect slack{data}
{_ECHO_ADVICE if echoes else ""}""")
