"""A file lock that proves a daemon's death to the other daemons on its machine.

A daemon and each of its turns' supervisors hold a shared lock on one file. The kernel releases a lock only when its
process is gone, so whoever gets the exclusive lock knows that all of them are. A frozen daemon keeps its lock.
"""

import contextlib
import fcntl
import os
import socket
import tempfile
import time
from contextvars import ContextVar
from pathlib import Path

from wakeline.common.data_folder import private_folder
from wakeline.common.logs import log

# Every lease of a daemon that ended this long ago has run out, so its file has no use.
_KEEP_S = 86_400


class RunLock:
    def __init__(self) -> None:
        self.path: Path | None = None
        self._descriptor: int | None = None

    def hold(self, agent_uuid: str, connection_uuid: str) -> None:
        """Takes the lock. If that fails the daemon still works, but a crash is noticed only when leases expire."""
        try:
            folder = _private_folder()
            _remove_old_files(folder)
            path = folder / agent_uuid / connection_uuid
            path.parent.mkdir(exist_ok=True)
            self._descriptor = os.open(path, os.O_RDWR | os.O_CREAT, 0o600)
            fcntl.flock(self._descriptor, fcntl.LOCK_SH)
            # The stamp is written after the lock is taken, so a file that is still being set up proves nothing.
            os.write(self._descriptor, _stamp(self._descriptor))
            self.path = path
        except OSError as error:
            self.release()
            log.warning("after a crash, this daemon's turns will wait for their leases", error=str(error))

    def release(self) -> None:
        """Releases the lock but keeps the file, so that a peer can still report this daemon's exit to the gateway."""
        if self._descriptor is not None:
            os.close(self._descriptor)
        self._descriptor = self.path = None

    def dead_peers(self) -> list[Path]:
        """The lock files, named by connection uuid, of this agent's daemons whose processes have all ended."""
        with contextlib.suppress(OSError):
            if self.path:
                return [path for path in self.path.parent.iterdir() if path != self.path and _proves_death(path)]
        return []


current: ContextVar[RunLock] = ContextVar("run_lock")
"""The lock of the daemon in whose task the code runs."""


def path_for_supervisor() -> str:
    """The file on which a turn's supervisor takes a shared lock, or an empty string if there is none."""
    lock = current.get(None)
    return str(lock.path) if lock and lock.path else ""


def _private_folder() -> Path:
    # A systemd service may get a new temporary folder at each start, but can keep its runtime folder.
    base = os.environ.get("RUNTIME_DIRECTORY", "").partition(":")[0] or tempfile.gettempdir()
    return private_folder(Path(base, f".wakeline-daemons-{os.getuid()}"))


def _stamp(descriptor: int) -> bytes:
    """Identifies the file by boot and inode. A copy, or the file seen from another machine, has another stamp."""
    boot_id = Path("/proc/sys/kernel/random/boot_id")
    kernel = boot_id.read_text().strip() if boot_id.exists() else socket.gethostname()
    return f"{kernel} {os.fstat(descriptor).st_ino}".encode()


def _proves_death(path: Path) -> bool:
    try:
        with path.open("r+b") as file:
            fcntl.flock(file, fcntl.LOCK_EX | fcntl.LOCK_NB)
            return file.read(1024) == _stamp(file.fileno())
    except OSError:
        return False


def _remove_old_files(folder: Path) -> None:
    for agent_folder in folder.iterdir():
        with contextlib.suppress(OSError):
            if time.time() - agent_folder.stat().st_mtime > _KEEP_S:
                for path in filter(_proves_death, agent_folder.iterdir()):
                    path.unlink()
                agent_folder.rmdir()
