"""Keeps the server's secrets out of environments, command lines and descriptors that an agent can read."""

import contextlib
import ctypes
import os
import re
import stat
import sys
from pathlib import Path

_SERVER_SECRETS = {
    f"WAKELINE_{name}"
    for name in ("DATABASE_URL", "REDIS_URL", "SECRET_KEY", "NEW_SECRET_KEY", "METRICS_TOKEN", "OIDC_CLIENT_SECRET")
}
_URL_OPTION = re.compile(rb"--(?:database|redis)-url[=\0]([^\0]+)")
_ARG_START_FIELD = 45  # In /proc/PID/stat, counted from the field after the program's name.


def environment_without_server_secrets() -> dict[str, str]:
    return {name: value for name, value in os.environ.items() if name.upper() not in _SERVER_SECRETS}


def restart_without_server_secrets() -> None:
    """Runs this program again if it inherited any. An unset variable would stay in the memory that a handler shares."""
    environment = environment_without_server_secrets()
    if len(environment) < len(os.environ):
        os.execve(sys.executable, [sys.executable, *sys.orig_argv[1:]], environment)


def pipe_output_to_files() -> None:
    """Puts a pipe between this process and a log file, which it could otherwise open for reading by its descriptor."""
    for descriptor in (1, 2):
        if stat.S_ISREG(os.fstat(descriptor).st_mode):
            reading, writing = os.pipe()
            actions = [(os.POSIX_SPAWN_DUP2, reading, 0), (os.POSIX_SPAWN_DUP2, descriptor, 1)]
            os.posix_spawnp("cat", ["cat"], {}, file_actions=actions)
            os.dup2(writing, descriptor)
            os.close(reading)
            os.close(writing)


def blank_urls_in_command_line() -> None:
    """Every process on the machine can read a command line, and these URLs hold passwords."""
    with contextlib.suppress(OSError):
        start = int(Path("/proc/self/stat").read_bytes().rpartition(b")")[2].split()[_ARG_START_FIELD])
        for url in _URL_OPTION.finditer(Path("/proc/self/cmdline").read_bytes()) if start else ():
            ctypes.memset(start + url.start(1), ord("*"), len(url[1]))
