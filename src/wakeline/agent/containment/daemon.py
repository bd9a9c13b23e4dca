"""Contains a daemon before it runs any turn."""

import os
import sys
import tempfile
from collections.abc import Sequence
from pathlib import Path

from wakeline.agent.containment import paths, sandbox
from wakeline.errors import BadRequest


def contain(data_folders: Sequence[Path], secret_files: Sequence[Path], working_directories: Sequence[Path]) -> None:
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
    try:
        sandbox.enter([*hidden, *paths.readable_disks()], [*code, *paths.kernel_controls()])
    except sandbox.SandboxUnavailable as error:
        raise _refusal(str(error)) from None


def _holder(path: Path, folders: Sequence[Path]) -> Path | None:
    return next(filter(Path(os.path.realpath(path)).is_relative_to, folders), None)


def _refusal(reason: str) -> BadRequest:
    return BadRequest(
        f"The agent cannot be contained: {reason}. "
        "With --no-containment it runs anyway, and can read and change all that this user can"
    )
