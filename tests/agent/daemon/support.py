"""Processes and repositories, for the daemon's tests."""

import contextlib
import subprocess
import sys
from pathlib import Path

import pytest

WAKELINE = Path(sys.executable).with_name("wakeline")
LEASE_S = 2
short_leases = pytest.mark.settings(lease_s=LEASE_S)


def alive(pid):
    try:
        return Path(f"/proc/{pid}/stat").read_text().rpartition(")")[2].split()[0] != "Z"
    except OSError:
        return False


def descendants(pid):
    """Their command lines, by pid."""
    found = {}
    for children in Path(f"/proc/{pid}/task").glob("*/children"):
        with contextlib.suppress(OSError):
            for child in map(int, children.read_text().split()):
                found |= {child: Path(f"/proc/{child}/cmdline").read_text()} | descendants(child)
    return found


def pids_in(path):
    return [int(word) for word in path.read_text().split()] if path.exists() else []


def commit(directory):
    for arguments in ("init -q", "add .", "-c user.name=Test -c user.email=test@example.com commit -qm Start"):
        subprocess.run(["git", *arguments.split()], cwd=directory, check=True)
