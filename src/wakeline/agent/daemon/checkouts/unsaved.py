"""Finds what a worktree holds that exists nowhere else."""

import asyncio
import os
from collections.abc import Mapping
from fnmatch import fnmatch
from pathlib import Path

from wakeline.agent.daemon.checkouts.git import commit_of, contains, git, try_git

# Ignored paths with these names are made again by a build, an install or a test run.
_REBUILT = (
    *("__pycache__", "*.pyc", "*.egg-info", ".venv", "venv", ".tox", ".nox", ".coverage", "htmlcov", ".hypothesis"),
    *("node_modules", ".next", ".nuxt", ".turbo", ".parcel-cache", ".eslintcache", "*.tsbuildinfo", "coverage"),
    *("build", "dist", "target", ".gradle", ".cache", ".*_cache", "*.o", "*.class", ".DS_Store"),
)
_UNFINISHED = ("rebase-merge", "rebase-apply", "MERGE_HEAD", "CHERRY_PICK_HEAD", "REVERT_HEAD", "BISECT_LOG", "locked")
_PLACEHOLDERS = (".gitignore", ".gitkeep", ".keep")
_UNTRACKED, _IGNORED = "??", "!!"


async def why_kept(
    tree: Path, default_branch: str | None, merged_commit: str | None, set_up_files: Mapping[str, int]
) -> str | None:
    """Why removing the worktree would lose something, or None if it would not."""
    if reason := await _unsaved_files(tree, set_up_files):
        return reason
    if not (await is_pushed(tree) or await is_merged(tree, default_branch, merged_commit)):
        return "commits that are not pushed"
    # A worktree's submodules keep their objects within it, so their branches and stashes would go too.
    for line in (await git(tree, "submodule", "foreach", "--quiet", "--recursive", "pwd")).splitlines():
        unpushed = await git(Path(line), "rev-list", "--max-count=1", "--all", "--not", "--remotes", "--tags")
        if unpushed or await _unsaved_files(Path(line), {}):
            return f"work in the submodule {Path(line).name}"
    return None


async def is_pushed(tree: Path) -> bool:
    return not await git(tree, "rev-list", "--max-count=1", "HEAD", "--not", "--remotes")


async def is_merged(tree: Path, branch: str | None, merged_commit: str | None) -> bool:
    for holder in (branch, merged_commit):
        if holder and await commit_of(tree, holder) and await contains(tree, holder, "HEAD"):
            return True
    # Work that a later commit reverted would pass the next test, although it was never merged.
    if not (branch and await try_git(tree, "diff", "--name-only", f"{branch}...HEAD", "--")):
        return False
    # After a squash or a rebase the commits are others, but merging these again would change nothing.
    result = await try_git(tree, "merge-tree", "--write-tree", branch, "HEAD")
    return result == await git(tree, "rev-parse", f"{branch}^{{tree}}")


async def files_outside_git(tree: Path) -> dict[str, int]:
    """The untracked and ignored paths that no build makes, each with the time of its last change."""
    changes = await _changes(tree)
    return {path: _changed_at(tree / path) for path, state in changes.items() if state in (_UNTRACKED, _IGNORED)}


async def _unsaved_files(tree: Path, set_up_files: Mapping[str, int]) -> str | None:
    private = Path(await git(tree, "rev-parse", "--absolute-git-dir"))
    if any((private / name).exists() for name in _UNFINISHED):
        return "an unfinished git operation, or a lock"
    for path, state in (await _changes(tree)).items():
        if state not in (_UNTRACKED, _IGNORED):
            return f"uncommitted changes to {path}"
        if set_up_files.get(path) != _changed_at(tree / path):
            return f"the {'ignored' if state == _IGNORED else 'untracked'} file {path}"
    return None


async def _changes(tree: Path) -> dict[str, str]:
    """Git's two-letter state of each path that differs from HEAD, apart from what is rebuilt."""
    options = ("--porcelain", "-z", "--no-renames", "--untracked-files=normal", "--ignored=matching")
    entries = [entry for entry in (await git(tree, "status", *options)).split("\0") if entry]
    tracked = {entry[2:]: entry[0] for entry in (await git(tree, "ls-files", "-v", "-z")).split("\0") if entry}
    return await asyncio.to_thread(_unsaved_changes, tree, {entry[3:]: entry[:2] for entry in entries}, tracked)


def _unsaved_changes(tree: Path, states: Mapping[str, str], tracked: Mapping[str, str]) -> dict[str, str]:
    # A folder that holds source is no build product, even if it is named `build`.
    holders = {folder for folder, name in map(os.path.split, tracked) if name not in _PLACEHOLDERS}
    of_source = {folder for holder in map(Path, holders) for folder in (holder, *holder.parents)}

    def is_rebuilt(path: Path) -> bool:
        names = (it.name for it in (path, *path.parents) if it not in of_source)
        return any(fnmatch(name, pattern) for name in names for pattern in _REBUILT)

    # With `--skip-worktree` or `--assume-unchanged`, git's status says nothing of an edit.
    unwatched = (path for path, tag in tracked.items() if (tag == "S" or tag.islower()) and (tree / path).exists())
    changed = {path: state for path, state in states.items() if not (state == _IGNORED and is_rebuilt(Path(path)))}
    return dict.fromkeys(unwatched, _IGNORED) | changed


def _changed_at(path: Path) -> int:
    """For a folder, the latest change to anything in it."""
    inside = (Path(folder, name) for folder, folders, files in os.walk(path) for name in (*folders, *files))
    return max(it.lstat().st_mtime_ns for it in (path, *inside))
