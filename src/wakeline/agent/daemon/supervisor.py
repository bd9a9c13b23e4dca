"""Runs one command and kills all its descendants afterwards: `supervisor.py DAEMON_PID RUN_LOCK COMMAND ARG…`.

It ends the command's processes when the command exits, when it is sent SIGTERM, and when the daemon is gone, even by
`kill -9`. It starts once per turn, so it imports only what is quick to import.
"""

import contextlib
import ctypes
import fcntl
import os
import select
import signal
import sys
import time

TURN_VARIABLES = ("WAKELINE_URL", "WAKELINE_TURN_TOKEN", "WAKELINE_TURN_FILE")
_PR_SET_CHILD_SUBREAPER = 36
_GRACE_S = 1.5  # Codex's SDK kills the supervisor itself after two seconds.


def may_inherit(variable: str) -> bool:
    return variable in TURN_VARIABLES or not variable.upper().startswith("WAKELINE_")


def _targets(group: int) -> set[int]:
    """The command's process group and, on Linux, the orphans that had left it."""
    targets = {-group}
    with contextlib.suppress(OSError), open(f"/proc/self/task/{os.getpid()}/children") as children:
        targets.update(child for child in map(int, children.read().split()) if os.getpgid(child) != group)
    return targets


def _signal(targets: set[int], number: int) -> None:
    for target in targets:
        with contextlib.suppress(OSError):
            os.kill(target, number)


def _reap(statuses: dict[int, int]) -> bool:
    """Collects the children that have exited, and returns whether any is left."""
    try:
        while (child := os.waitpid(-1, os.WNOHANG))[0]:
            statuses[child[0]] = os.waitstatus_to_exitcode(child[1])
    except ChildProcessError:
        return False
    return True


def _end_all(group: int, statuses: dict[int, int], daemon_pid: int) -> None:
    warned: set[int] = set()
    started = time.monotonic()
    while _reap(statuses) and (waited := time.monotonic() - started) < 2 * _GRACE_S:
        targets = _targets(group)  # Each process that ends may leave new orphans.
        # Once the daemon is dead, its successor may run the turn again at any moment, so there is no time for grace.
        if waited < _GRACE_S and os.getppid() == daemon_pid:
            _signal(targets - warned, signal.SIGTERM)
            warned |= targets
        else:
            _signal(targets, signal.SIGKILL)
        time.sleep(0.01)
    _signal({-group}, signal.SIGKILL)


def _share_run_lock(path: str) -> None:
    """The command inherits the lock, so the daemon does not count as dead while any of its work goes on."""
    with contextlib.suppress(OSError):
        descriptor = os.open(path, os.O_RDONLY)
        fcntl.flock(descriptor, fcntl.LOCK_SH)
        os.set_inheritable(descriptor, True)


def _supervise(daemon_pid: int, run_lock: str, command: list[str]) -> int:
    _share_run_lock(run_lock)
    if os.getppid() != daemon_pid:
        return 1
    with contextlib.suppress(PermissionError):
        os.setsid()
    signals, wakeup = os.pipe()
    watched = [signals]
    if sys.platform == "linux":
        ctypes.CDLL(None).prctl(_PR_SET_CHILD_SUBREAPER, 1, 0, 0, 0)
        with contextlib.suppress(OSError, AttributeError):
            watched.append(os.pidfd_open(daemon_pid))  # It becomes readable as the daemon dies.
    os.set_blocking(wakeup, False)
    signal.set_wakeup_fd(wakeup)
    for number in (signal.SIGCHLD, signal.SIGTERM):
        signal.signal(number, lambda *_: None)

    environment = {name: value for name, value in os.environ.items() if may_inherit(name)}
    try:
        pid = os.posix_spawnp(command[0], command, environment, setpgroup=0, setsigdef=[signal.SIGPIPE, signal.SIGXFSZ])
    except OSError as error:
        print(f"Cannot start {command[0]}: {error.strerror}", file=sys.stderr)
        return 127
    # The supervisor closes its copies of stdin and stdout, so that the daemon sees EOF when the command closes its own.
    os.close(0)
    os.close(1)

    statuses: dict[int, int] = {}
    while _reap(statuses) and pid not in statuses and os.getppid() == daemon_pid:
        if signals in select.select(watched, [], [], 0.2)[0] and signal.SIGTERM in os.read(signals, 4096):
            break
    _end_all(pid, statuses, daemon_pid)
    status = statuses.get(pid, 1)
    return status if status >= 0 else 128 - status


if __name__ == "__main__":
    sys.exit(_supervise(int(sys.argv[1]), sys.argv[2], sys.argv[3:]))
