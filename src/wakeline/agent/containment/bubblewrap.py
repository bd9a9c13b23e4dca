"""Moves this process into a sandbox that bubblewrap builds: a user namespace and a mount namespace.

The process joins the namespaces instead of starting again inside them, so it keeps its pid, signals and terminal, and
its children inherit the sandbox at no cost. The kernel lets no process inspect one outside its user namespace, which
closes `ptrace` and `/proc/PID/{environ,mem,fd,root,cwd}` of the server.
"""

import contextlib
import json
import os
import shutil
import subprocess
from collections.abc import Iterator, Sequence
from pathlib import Path

from wakeline.agent.containment.process import SandboxUnavailable, call_libc, capabilities, drop_privileges

# CAP_DAC_READ_SEARCH opens files by handle, CAP_SYS_PTRACE reads other processes and CAP_SYS_ADMIN undoes mounts.
_ESCAPING_CAPABILITIES = 1 << 2 | 1 << 19 | 1 << 21


def enter(hidden: Sequence[Path], read_only: Sequence[Path]) -> None:
    """Everything else stays as it is. The kernel refuses a process that has started a thread."""
    program = shutil.which("bwrap")
    if not program:
        raise SandboxUnavailable("bwrap is not on the PATH. Install the package bubblewrap")
    command = [program, "--unshare-user", "--dev-bind", "/", "/"]
    for path in [Path(program).resolve(), *read_only]:
        command += [*_pin_parents(path), "--ro-bind", str(path), str(path)]
    for path in hidden:
        empty = ["--tmpfs", str(path), "--remount-ro", str(path)]
        command += [*_pin_parents(path), *(empty if path.is_dir() else ["--ro-bind", os.devnull, str(path)])]
    try:
        with _held_open(command) as pid:
            _join(pid)
    except OSError as error:
        raise SandboxUnavailable(f"the sandbox could not be entered: {error}") from None


def _pin_parents(folder: Path) -> list[str]:
    """Arguments that keep the folders above `folder` from being renamed, which would let another take its place.

    The kernel refuses to rename a directory that is a mount point anywhere in the namespace. Mounts on the parents
    themselves would make a rename across them fail, so they go on a second view, which `folder`'s own mount covers.
    """
    movable = [parent for parent in folder.parents[:-1] if os.access(parent.parent, os.W_OK)]
    # Codex's own sandbox masks a socket in every view of /tmp, and fails on a view that is covered.
    movable = [parent for parent in movable if parent != Path("/tmp")]
    if not movable or not folder.is_dir():
        return []
    arguments = ["--bind", str(movable[-1]), str(folder)]
    for parent in movable:
        arguments += ["--tmpfs", str(folder / parent.relative_to(movable[-1]))]
    return arguments


@contextlib.contextmanager
def _held_open(command: list[str]) -> Iterator[int]:
    """Yields the pid of a process in the finished sandbox."""
    is_root, pipe = os.geteuid() == 0, subprocess.PIPE
    report, report_end = os.pipe()
    gate_end, gate = os.pipe()
    command = [*command, "--info-fd", str(report_end), *(["--userns-block-fd", str(gate_end)] if is_root else [])]
    with (
        subprocess.Popen(
            [*command, "/bin/sh", "-c", "echo; read _"],
            stdin=pipe,
            stdout=pipe,
            stderr=pipe,
            pass_fds=(report_end, gate_end),
        ) as holder,
        open(report, "rb") as reported,
    ):
        assert holder.stdout and holder.stderr
        os.close(report_end)
        os.close(gate_end)
        try:
            info = reported.read()
            if info and is_root:
                _map_every_user(json.loads(info)["child-pid"])
        finally:
            os.close(gate)
        if not info or not holder.stdout.readline():
            problem = holder.stderr.read().decode(errors="replace").strip().rstrip(".")
            raise SandboxUnavailable(f"{problem or 'bwrap failed'}. The system must allow user namespaces")
        yield json.loads(info)["child-pid"]


def _map_every_user(pid: int) -> None:
    """Bubblewrap maps only the caller, and root could then not work on other users' files."""
    for name in ("uid_map", "gid_map"):
        ranges = map(str.split, Path("/proc/self", name).read_text().splitlines())
        Path(f"/proc/{pid}", name).write_text("".join(f"{first} {first} {count}\n" for first, _, count in ranges))


def _join(pid: int) -> None:
    directory, held = os.getcwd(), capabilities()
    with open(f"/proc/{pid}/ns/user", "rb") as user, open(f"/proc/{pid}/ns/mnt", "rb") as mounts:
        call_libc("setns", user.fileno(), 0)
        call_libc("setns", mounts.fileno(), 0)
    os.chdir(directory)
    # Joining grants every capability. The process keeps only those that it had.
    drop_privileges(held, ~_ESCAPING_CAPABILITIES)
