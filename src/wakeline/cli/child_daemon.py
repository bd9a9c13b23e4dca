"""The program that `daemon_process` starts. It is a module of its own, so that the server does not load the daemon."""

import asyncio
import json
import os
import socket
import sys
import threading
import time
from contextlib import suppress
from pathlib import Path

import uvloop

from wakeline.agent.containment.secrets import pipe_output_to_files
from wakeline.agent.daemon.core import Daemon
from wakeline.agent.daemon.settings import Settings
from wakeline.agent.runner import Runner
from wakeline.cli.daemon_process import STOP_TIMEOUT_S
from wakeline.cli.output import say
from wakeline.cli.runner_options import RunnerOptions
from wakeline.cli.serve import stop_on_signal
from wakeline.common.data_folder import default_data_folder
from wakeline.common.logs import configure_logging
from wakeline.errors import Refusal


async def _run_daemon(parent: socket.socket, url: str, key: str, runner: Runner, settings: Settings) -> None:
    loop, stop = asyncio.get_running_loop(), stop_on_signal()

    def stop_with_parent() -> None:
        with suppress(OSError):
            if parent.recv(1):
                with suppress(RuntimeError):
                    loop.call_soon_threadsafe(stop.set)
                # If a handler blocks the event loop, the process exits anyway after this wait.
                time.sleep(STOP_TIMEOUT_S)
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
