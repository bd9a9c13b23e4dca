"""A local git repository, with its remotes and their default branches."""

import asyncio
import hashlib
import os
import re
import shutil
import tempfile
import time
from fnmatch import fnmatchcase
from pathlib import Path

from wakeline.agent.daemon.checkouts.git import GitFailed, branch_of, commit_of, git, read_git, try_git

FETCH_TIMEOUT_S = 60
_CLONE_TIMEOUT_S = 1200
_USUAL_DEFAULT_BRANCHES = ("main", "master")


def repository_name(url: str) -> str:
    """`owner/name` of a remote's URL. The host is left out, since SSH aliases and mirrors give one host many names."""
    return "/".join(re.split(r"[/:]+", url.strip().rstrip("/").casefold().removesuffix(".git").rstrip("/"))[-2:])


class Repository:
    def __init__(self, root: Path) -> None:
        self.root = root
        listed = read_git(root, "config", "--get-regexp", r"^remote\..*\.url$") or ""
        settings = (line.partition(" ") for line in listed.splitlines())
        remotes = {key.removeprefix("remote.").removesuffix(".url"): repository_name(url) for key, _, url in settings}
        self.remotes = dict(sorted(remotes.items(), key=lambda it: it[0] != "origin"))
        """The repository that each remote names, `origin` first."""
        self.worktree_folder = _worktree_folder(root)
        self._fetching = asyncio.Lock()
        self._fetched_at: dict[tuple[str, ...], float] = {}
        self._default_is_known: set[str] = set()

    def has_commit(self) -> bool:
        return read_git(self.root, "rev-parse", "--verify", "--quiet", "HEAD") is not None

    def remote_for(self, repository: str | None) -> str | None:
        """The remote that is this repository, or else the usual one."""
        named = (remote for remote, name in self.remotes.items() if name == repository)
        return next(named, next(iter(self.remotes), None))

    async def fetch(self, remote: str, *refspecs: str) -> None:
        """Callers that ask at the same time share one fetch, provided that it began after they asked."""
        asked_at, request = time.monotonic(), (remote, *refspecs)
        async with self._fetching:
            if self._fetched_at.get(request, 0) > asked_at:
                return
            started_at = time.monotonic()
            branches = f"+refs/heads/*:refs/remotes/{remote}/*"  # Named, since a clone may be set to fetch only one.
            arguments = ("--quiet", "--prune", "--no-write-fetch-head", "--no-auto-gc", "--", remote, branches)
            await git(self.root, "fetch", *arguments, *refspecs, timeout_s=FETCH_TIMEOUT_S)
            if not refspecs:
                self._fetched_at[request] = started_at
            if remote not in self._default_is_known:
                # A fetch does not notice that the remote has a new default branch.
                self._default_is_known.add(remote)
                await try_git(self.root, "remote", "set-head", "--auto", "--", remote)

    async def notes_pushes(self, remote: str) -> bool:
        """Whether a push leaves a remote-tracking ref. In a shallow or single-branch clone it leaves none."""
        return any(source == "refs/heads/*" for source, _ in await self._configured_fetches(remote))

    async def _configured_fetches(self, remote: str) -> list[tuple[str, str]]:
        """The source and the destination of each of the clone's own refspecs."""
        listed = await try_git(self.root, "config", "--get-all", f"remote.{remote}.fetch") or ""
        refspecs = (line.removeprefix("+").partition(":") for line in listed.splitlines())
        return [(source, destination) for source, _, destination in refspecs]

    async def default_branch(self, remote: str | None) -> str | None:
        """Its full ref. Without a remote or a usual name, it is the branch that the repository itself is on."""
        fetched = [f"refs/remotes/{remote}/{name}" for name in ("HEAD", *_USUAL_DEFAULT_BRANCHES)] if remote else []
        for ref in (*fetched, *(f"refs/heads/{name}" for name in _USUAL_DEFAULT_BRANCHES)):
            if await commit_of(self.root, ref):
                return ref
        current = await branch_of(self.root)
        return current and f"refs/heads/{current}"

    async def default_commit(self, remote: str | None) -> str:
        """Where new work starts: the head of the default branch, as it was last fetched."""
        if commit := await commit_of(self.root, await self.default_branch(remote) or "HEAD"):
            return commit
        raise GitFailed(f"The repository {self.root} has no commit to start from")

    async def branches_with(self, remote: str, commit: str) -> dict[str, str]:
        """The remote's branches that contain the commit, each with its head."""
        shown = "--format=%(refname) %(objectname)"
        listed = await git(self.root, "for-each-ref", shown, "--contains", commit, f"refs/remotes/{remote}/")
        # Many clones are set to fetch pull requests, forks' included, to refs such as `origin/pr/*`.
        others = [to for source, to in await self._configured_fetches(remote) if not source.startswith("refs/heads/")]
        return {
            ref.removeprefix(f"refs/remotes/{remote}/"): head
            for ref, head in (line.split(" ") for line in listed.splitlines())
            if not any(fnmatchcase(ref, pattern) for pattern in (f"refs/remotes/{remote}/HEAD", *others))
        }


def root_of(directory: Path) -> Path | None:
    """The top of the repository that the directory is in."""
    root = read_git(directory, "rev-parse", "--show-toplevel")
    return Path(root) if root else None


async def clone(url: str, target: Path) -> None:
    """The clone gets its name only once it is whole."""
    await asyncio.to_thread(target.parent.mkdir, parents=True, exist_ok=True)
    partial = Path(tempfile.mkdtemp(prefix=f".{target.name}.", dir=target.parent))
    try:
        await git(target.parent, "clone", "--quiet", "--", url, partial / "clone", timeout_s=_CLONE_TIMEOUT_S)
        (partial / "clone").rename(target)
    finally:
        await asyncio.to_thread(shutil.rmtree, partial, ignore_errors=True)


def _worktree_folder(root: Path) -> Path:
    """Beside the repository. If that place cannot be written, as for a container's volume, in the home folder."""
    beside = root.parent / f"{root.name}.worktrees"
    if beside.exists() or (root.name and os.access(root.parent, os.W_OK)):
        return beside
    return Path.home() / f".{root.name}-{hashlib.sha256(os.fsencode(root)).hexdigest()[:8]}.worktrees"
