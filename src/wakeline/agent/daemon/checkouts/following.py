"""Brings a worktree up to date with a branch or a pull request that others push to."""

from pathlib import Path

from wakeline.agent.daemon.checkouts.git import GitFailed, commit_of, contains, git, try_git


async def pushed_branch(tree: Path, remote: str) -> str | None:
    """The remote-tracking ref of the worktree's branch, if that has been pushed."""
    branch = await try_git(tree, "symbolic-ref", "--short", "--quiet", "HEAD")
    if branch is None:
        return None
    same_name = f"refs/remotes/{remote}/{branch}"
    return same_name if await commit_of(tree, same_name) else None


async def follow(tree: Path, ref: str) -> str | None:
    """Moves the worktree to `ref` if that loses nothing. Returns what the agent should know, if anything happened."""
    target, head = await commit_of(tree, ref), await commit_of(tree, "HEAD")
    if target is None or await contains(tree, "HEAD", target):
        return None
    try:
        # After a forced push, the ref's log shows whether HEAD is only an earlier state of it.
        if await contains(tree, target, "HEAD") or await try_git(tree, "merge-base", "--fork-point", ref) == head:
            await git(tree, "reset", "--quiet", "--keep", target)
            return f"Others have pushed, and your checkout has moved to their commit {target[:12]}."
    except GitFailed:
        pass  # An uncommitted change is in the way.
    return (
        f"Others have pushed the commit {target[:12]}, and your checkout has work that it lacks."
        " Merge it or rebase onto it before you push."
    )
