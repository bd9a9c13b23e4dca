"""Restricts this process with Landlock, which needs neither a program nor a user namespace.

Landlock can only allow a folder with all that is in it. To keep one path closed, each folder above it is left out and
its other entries are allowed one by one. Those folders become fixed: nothing can be added to or removed from them.
The kernel also lets no restricted process inspect one outside, which closes the server's memory and environment.
"""

import contextlib
import os
import shutil
import tempfile
from collections.abc import Sequence
from pathlib import Path

from landlockpy import AccessFS, AccessNet, Ruleset, fs_for_abi

from wakeline.agent.containment.process import SandboxUnavailable, capabilities, drop_privileges
from wakeline.common.data_folder import private_folder
from wakeline.common.logs import log

# Before version 3, Landlock let a process truncate any file.
_ABI = 3
# Names can be listed everywhere, since a closed folder would inherit that right from any folder above it.
_HANDLED = fs_for_abi(_ABI) & ~(AccessFS.READ_DIR | AccessFS.EXECUTE)
# A new block device would show every file of its disk.
_WRITE_FOLDER = _HANDLED & ~(AccessFS.READ_FILE | AccessFS.MAKE_BLOCK | AccessFS.MAKE_CHAR)
_WRITE_FILE = AccessFS.WRITE_FILE | AccessFS.TRUNCATE
# Outside a user namespace most of root's capabilities lead into the kernel. These stay: CHOWN, DAC_OVERRIDE, FOWNER,
# FSETID, KILL, SETGID, SETUID and NET_BIND_SERVICE.
_HARMLESS_CAPABILITIES = sum(1 << number for number in (0, 1, 3, 4, 5, 6, 7, 10))
_USUAL_HOME_FOLDERS = (".cache", ".config", ".local/state")


def enter(
    hidden: Sequence[Path], read_only: Sequence[Path], working_directories: Sequence[Path], own_folders: Sequence[Path]
) -> None:
    """`own_folders` are those that the runner would make on first use. Call it before any thread has started."""
    closed = [*hidden, *read_only]
    fixed = _folders_above(closed)
    home, temporary = Path.home().resolve(), Path(tempfile.gettempdir()).resolve()
    try:
        with Ruleset(handled_fs=_HANDLED, handled_net=AccessNet.NONE) as rules:
            if rules.abi_version < _ABI:
                raise SandboxUnavailable("Landlock needs Linux 6.2 or later")
            _check_working_directories(working_directories, closed)
            _make_in_advance([*own_folders, *(home / name for name in _USUAL_HOME_FOLDERS)], fixed)
            if temporary in fixed:
                _use_temporary_folder(private_folder(temporary / f"wakeline-agent-{os.getuid()}"))
            known = [*working_directories, *read_only, home, temporary]
            for path in _all_but(hidden, known):
                _allow(rules, path, AccessFS.READ_FILE)
            for path in _all_but(closed, known):
                _allow(rules, path, _WRITE_FOLDER if os.path.isdir(path) else _WRITE_FILE)
            rules.restrict()
        drop_privileges(capabilities(), _HARMLESS_CAPABILITIES)
    except OSError as error:
        raise SandboxUnavailable(f"Landlock is not available: {error.strerror or error}") from None
    if home in fixed:
        _move_claude_settings(home)
    log.warning(
        "Landlock contains the agent. It cannot add or remove entries directly in the fixed folders, and sandboxes "
        "that mount, such as Codex's own, do not start. Installing bubblewrap, with user namespaces, lifts that",
        fixed=" ".join(str(folder) for folder in sorted(fixed) if os.access(folder, os.W_OK)),
    )


def _check_working_directories(directories: Sequence[Path], closed: Sequence[Path]) -> None:
    for directory in directories:
        for path in closed:
            if path.is_relative_to(directory):
                raise SandboxUnavailable(
                    f"Landlock cannot protect {path} inside the working directory {directory}. "
                    "Move it out, or give another directory with --cwd"
                )


def _folders_above(paths: Sequence[Path]) -> set[Path]:
    return {parent for path in paths for parent in path.parents}


def _all_but(closed: Sequence[Path], known: Sequence[Path]) -> set[Path]:
    """The paths that cover everything except `closed`. The `known` ones are found in a folder that cannot be listed."""
    if not (above := _folders_above(closed)):
        return {Path("/")}
    entries = {path for path in {*known, *_folders_above(known)} if path.parent in above}
    for folder in above:
        with contextlib.suppress(OSError):
            entries.update(folder.iterdir())
    # A rule for a link would allow its target, which may be closed.
    return {path for path in entries - above - set(closed) if not os.path.islink(path)}


def _allow(rules: Ruleset, path: Path, access: AccessFS) -> None:
    # An entry may have vanished, or be out of this user's reach. It then stays closed.
    with contextlib.suppress(OSError):
        rules.allow_path(path, access)


def _make_in_advance(folders: Sequence[Path], fixed: set[Path]) -> None:
    for folder in folders:
        if folder.parent.resolve() in fixed:
            with contextlib.suppress(OSError):
                folder.mkdir(mode=0o700)


def _use_temporary_folder(folder: Path) -> None:
    os.environ["TMPDIR"] = tempfile.tempdir = str(folder)
    os.environ.setdefault("CLAUDE_CODE_TMPDIR", str(folder))


def _move_claude_settings(home: Path) -> None:
    """Claude Code replaces `~/.claude.json` whenever it saves, which a fixed home folder does not allow."""
    folder = home / ".claude"
    if os.path.isdir(folder) and not os.environ.get("CLAUDE_CONFIG_DIR"):
        os.environ["CLAUDE_CONFIG_DIR"] = str(folder)
        with contextlib.suppress(OSError):
            shutil.copy(home / ".claude.json", folder)
