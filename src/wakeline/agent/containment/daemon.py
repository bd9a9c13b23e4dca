"""Contains a daemon before it runs any turn."""

import os
import sys
import tempfile
from collections.abc import Sequence
from pathlib import Path

from wakeline.agent.containment import bubblewrap, landlock, paths
from wakeline.agent.containment.process import SandboxUnavailable
from wakeline.errors import BadRequest


def contain(
    data_folders: Sequence[Path],
    secret_files: Sequence[Path],
    working_directories: Sequence[Path],
    own_folders: Sequence[Path],
) -> None:
    """`own_folders` are those that the runner would make on first use."""
    if sys.platform != "linux":
        raise _refusal("that needs Linux")
    hidden, code = paths.secret_paths(data_folders, secret_files), paths.code_paths(working_directories)
    for needed in [*working_directories, Path.cwd(), Path.home(), Path(tempfile.gettempdir()), *code]:
        if folder := _holder(needed, hidden):
            raise _refusal(f"it needs {needed}, which is within the data folder {folder}. Keep the two apart")
    for directory in working_directories:
        if folder := _holder(directory, code):
            raise _refusal(
                f"it would work in {directory}, but Wakeline loads code from {folder}. "
                "Give it another directory with --cwd"
            )
    hidden, read_only = [*hidden, *paths.readable_disks()], [*code, *paths.kernel_controls()]
    try:
        bubblewrap.enter(hidden, read_only)
    except SandboxUnavailable as no_bubblewrap:
        try:
            landlock.enter(hidden, read_only, working_directories, own_folders)
        except SandboxUnavailable as no_landlock:
            raise _refusal(f"{no_bubblewrap}. Without bubblewrap, {no_landlock}") from None


def _holder(path: Path, folders: Sequence[Path]) -> Path | None:
    return next(filter(Path(os.path.realpath(path)).is_relative_to, folders), None)


def _refusal(reason: str) -> BadRequest:
    return BadRequest(
        f"The agent cannot be contained: {reason}. "
        "With --no-containment it runs anyway, and can read and change all that this user can"
    )
