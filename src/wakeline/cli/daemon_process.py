"""Runs the daemon of `wakeline up` as a child process, so that a handler cannot stall, crash or read the server.

The child's stdin is a socket. It reads its arguments there, writes one byte when ready, and stops cleanly when
it is sent one more. If the socket closes without that byte, the parent was killed, and the child exits at once.
"""

import asyncio
import json
import socket
import sys
from collections.abc import AsyncIterator, Collection
from contextlib import asynccontextmanager, suppress
from dataclasses import asdict, dataclass
from pathlib import Path

from wakeline.agent.containment.secrets import environment_without_server_secrets
from wakeline.agent.daemon.settings import SHUTDOWN_GRACE_S
from wakeline.cli.runner_options import RunnerOptions
from wakeline.common import service_manager
from wakeline.errors import BadRequest

STOP_TIMEOUT_S = SHUTDOWN_GRACE_S + 3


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
            *(sys.executable, "-P", "-m", "wakeline.cli.child_daemon"),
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
            await asyncio.wait_for(process.wait(), STOP_TIMEOUT_S + 2)
        except TimeoutError:
            process.kill()
            await process.wait()
