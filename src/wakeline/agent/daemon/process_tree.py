"""Reads a process's descendants and memory from Linux's /proc."""

import contextlib
import os
from pathlib import Path
from typing import NamedTuple

AVAILABLE = os.path.exists(f"/proc/self/task/{os.getpid()}/children")


class Process(NamedTuple):
    pid: int
    started: int
    """In clock ticks since boot. It tells two processes apart that had the same pid."""


def members(pid: int) -> list[Process]:
    """The process and its descendants, each parent before its children. Those that have exited are left out."""
    found, pids = [], [pid]
    for each in pids:
        with contextlib.suppress(OSError):
            fields = _stat(each)
            threads = os.listdir(f"/proc/{each}/task")
            # A process whose first thread has exited shows as a zombie while its other threads run.
            if fields[0] != b"Z" or len(threads) > 1:
                found.append(Process(each, int(fields[19])))
            for thread in threads:
                with contextlib.suppress(OSError), open(f"/proc/{each}/task/{thread}/children", "rb") as children:
                    pids.extend(map(int, children.read().split()))
    return found


def private_bytes(pid: int) -> int:
    """The resident memory of the process and its descendants, without the pages of files, which they share."""
    pages = 0
    for process in members(pid):
        with contextlib.suppress(OSError):
            _, resident, shared, *_ = map(int, Path(f"/proc/{process.pid}/statm").read_bytes().split())
            pages += resident - shared
    return pages * os.sysconf("SC_PAGESIZE")


def is_child(pid: int) -> bool:
    """False once this process's child has ended and been collected, when its pid may be another process's."""
    if not AVAILABLE:
        return True
    with contextlib.suppress(OSError):
        return int(_stat(pid)[1]) == os.getpid()
    return False


def _stat(pid: int) -> list[bytes]:
    """The fields that follow the program's name."""
    return Path(f"/proc/{pid}/stat").read_bytes().rpartition(b")")[2].split()
