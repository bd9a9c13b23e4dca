"""Starting and measuring the processes under test."""

import os
import socket
import subprocess
from contextlib import contextmanager
from pathlib import Path

from bench.work import wait_until

ROOT = Path(__file__).parents[1]


@contextmanager
def running(command, log=subprocess.DEVNULL, env=None):
    process = subprocess.Popen([str(part) for part in command], cwd=ROOT, stdout=log, stderr=log, env=env)
    try:
        yield process
    finally:
        process.terminate()
        process.wait(60)


def wait_for_port(port):
    def accepts():
        with socket.socket() as probe:
            return probe.connect_ex(("127.0.0.1", port)) == 0

    wait_until(accepts, timeout_s=120)


def cpu_seconds(pid):
    fields = Path(f"/proc/{pid}/stat").read_text().rpartition(")")[2].split()
    return (int(fields[11]) + int(fields[12])) / os.sysconf("SC_CLK_TCK")


def resident_mib(pid):
    return int(Path(f"/proc/{pid}/statm").read_text().split()[1]) * os.sysconf("SC_PAGESIZE") / 2**20
