"""Runs the daemon of `wakeline up` as a child process, so that a handler cannot stall, crash or read the server.

The child's stdin is a socket. It reads its arguments there, writes one byte when ready, and stops cleanly when
it is sent one more. If the socket closes without that byte, the parent was killed, and the child exits at once.
"""

import asyncio
import json
import os
import socket
import sys
import threading
import time
from collections.abc import AsyncIterator, Collection
from contextlib import asynccontextmanager, suppress
from dataclasses import asdict, dataclass
from pathlib import Path

import uvloop

from wakeline.agent.containment.secrets import environment_without_server_secrets, pipe_output_to_files
from wakeline.agent.daemon.core import SHUTDOWN_GRACE_S, Daemon
from wakeline.agent.daemon.settings import Settings
from wakeline.agent.runner import Runner
from wakeline.cli.output import say
from wakeline.cli.runner_options import RunnerOptions
from wakeline.cli.serve import stop_on_signal
from wakeline.common import service_manager
from wakeline.common.data_folder import default_data_folder
from wakeline.common.logs import configure_logging
from wakeline.errors import BadRequest, Refusal

_STOP_TIMEOUT_S = SHUTDOWN_GRACE_S + 3


@dataclass(frozen=True)
class Hidden:
    """What the agent must not reach."""

    data: Path
    files: Collection[Path] = ()
    variables: Collection[str] = ()


@asynccontextmanager
async def child_daemon(
    url: str, key: str, options: RunnerOptions, hidden: Hidden
) -> AsyncIterator[asyncio.subprocess.Process]:
    """Runs a daemon while the block runs."""
    loop = asyncio.get_running_loop()
    ours, theirs = socket.socketpair()
    ours.setblocking(False)
    files = [str(file) for file in hidden.files]
    handed_over = json.dumps([url, key, options.voice_api_key, asdict(options), str(hidden.data), files])
    environment = environment_without_server_secrets()
    for variable in ("WAKELINE_API_KEY", *hidden.variables, *service_manager.VARIABLES):
        environment.pop(variable, None)
    with theirs:
        process = await asyncio.create_subprocess_exec(
            # `-P` keeps files in the working directory from shadowing modules.
            *(sys.executable, "-P", "-m", __name__),
            stdin=theirs.fileno(),
            env=environment,
            # In a new session the child gets no Ctrl-C, so the parent can stop the daemon before the server.
            start_new_session=True,
        )
    ready = False
    try:
        with suppress(ConnectionError):
            await loop.sock_sendall(ours, handed_over.encode() + b"\n")
            ready = bool(await loop.sock_recv(ours, 1))
        if not ready:
            raise BadRequest("The daemon could not start")
        yield process
    finally:
        with ours, suppress(OSError):
            ours.send(b"\n")
        try:
            await asyncio.wait_for(process.wait(), _STOP_TIMEOUT_S + 2)
        except TimeoutError:
            process.kill()
            await process.wait()


async def _run_daemon(parent: socket.socket, url: str, key: str, runner: Runner, settings: Settings) -> None:
    loop, stop = asyncio.get_running_loop(), stop_on_signal()

    def stop_with_parent() -> None:
        with suppress(OSError):
            if parent.recv(1):
                with suppress(RuntimeError):
                    loop.call_soon_threadsafe(stop.set)
                # If a handler blocks the event loop, the process exits anyway after this wait.
                time.sleep(_STOP_TIMEOUT_S)
        os._exit(1)

    threading.Thread(target=stop_with_parent, daemon=True).start()
    daemon = Daemon(url, key, runner, settings)
    with suppress(ConnectionError):
        parent.sendall(b"\n")
    await daemon.run(stop)


def _main() -> None:
    configure_logging()
    parent = socket.socket(fileno=os.dup(0))
    parent.setblocking(True)
    os.dup2(os.open(os.devnull, os.O_RDONLY), 0)
    with parent.makefile("rb") as arguments:
        url, key, voice_api_key, fields, data, files = json.loads(arguments.readline())
    options = RunnerOptions(**fields)
    options.voice_api_key = voice_api_key
    # Stdout is hidden from the agent: it may be a file, and it holds an admin's sign-in link.
    output = [Path(os.path.realpath("/dev/stdout"))]
    if options.handler and options.needs_containment:
        pipe_output_to_files()
    try:
        runner = options.contained_runner([Path(data), default_data_folder()], [*output, *map(Path, files)])
        uvloop.run(_run_daemon(parent, url, key, runner, options.settings()))
    except Refusal as refusal:
        say(f"wakeline: {refusal.message}", err=True)
        sys.exit(1)


if __name__ == "__main__":
    _main()
