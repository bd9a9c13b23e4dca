"""Brings a worktree up to date with a branch or a pull request that others push to."""

import os
from pathlib import Path

from wakeline.agent.daemon.checkouts.git import branch_of, commit_of, contains, git, try_git
from wakeline.agent.daemon.checkouts.unsaved import is_merged

# The entries of a branch's log that only move it to a commit which was made elsewhere.
_MOVES = ("branch: ", "reset: ")


async def pushed_branch(tree: Path, remote: str) -> str | None:
    """The remote-tracking ref of the worktree's branch, if that has been pushed."""
    if (branch := await branch_of(tree)) is None:
        return None
    same_name = f"refs/remotes/{remote}/{branch}"
    return same_name if await commit_of(tree, same_name) else None


async def follow(tree: Path, ref: str) -> str | None:
    """Moves the worktree to `ref` if that loses nothing. Returns what the agent should know, if anything happened."""
    target = await commit_of(tree, ref)
    if target is None or await contains(tree, "HEAD", target):
        return None
    may_move = await contains(tree, target, "HEAD") or await _is_replaced(tree, ref)
    if may_move and await move_branch(tree, target):
        return f"Others have pushed, and your checkout has moved to their commit {target[:12]}."
    return (
        f"Others have pushed the commit {target[:12]}, and your checkout has work that it lacks."
        " Merge it or rebase onto it before you push."
    )


async def move_branch(tree: Path, commit: str) -> bool:
    """Returns False if a change or a file is in the way. `git reset` would overwrite ignored files, and staged ones."""
    branch, no_hooks = await branch_of(tree), f"core.hooksPath={os.devnull}"
    switch = ("switch", "--quiet", "--no-overwrite-ignore", "--force-create")
    return branch is not None and await try_git(tree, "-c", no_hooks, *switch, branch, commit) is not None


async def _is_replaced(tree: Path, ref: str) -> bool:
    """Whether HEAD is only an earlier state of `ref`, whose forced push dropped nothing that was made here."""
    if await try_git(tree, "merge-base", "--fork-point", ref) != await commit_of(tree, "HEAD"):
        return False
    log = await git(tree, "log", "--walk-reflogs", "--format=%H %gs", await branch_of(tree) or "HEAD", "--")
    entries = (line.partition(" ") for line in log.splitlines())
    made_here = {commit for commit, _, action in entries if not action.startswith(_MOVES)}
    dropped = (await git(tree, "rev-list", "--cherry-pick", "--right-only", f"{ref}...HEAD", "--")).split()
    return made_here.isdisjoint(dropped) or await is_merged(tree, ref, None)
