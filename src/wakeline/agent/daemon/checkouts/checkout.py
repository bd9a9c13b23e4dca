"""One worktree: how it is made, set up and removed. Whoever calls a method holds the worktree's lock."""

import asyncio
import itertools
import shutil
from dataclasses import dataclass
from pathlib import Path

from wakeline.agent.daemon import processes
from wakeline.agent.daemon.checkouts import unsaved
from wakeline.agent.daemon.checkouts.git import GitFailed, branch_of, commit_of, git, try_git
from wakeline.agent.daemon.checkouts.records import Record, Records
from wakeline.agent.daemon.checkouts.repository import Repository
from wakeline.common.logs import log

_SETUP_TIMEOUT_S = 900
_BRANCH_PREFIX = "wakeline/"


@dataclass
class Checkout:
    repository: Repository
    key: str
    record: Record

    @property
    def records(self) -> Records:
        return Records(self.repository.worktree_folder)

    @property
    def path(self) -> Path:
        return self.repository.worktree_folder / self.record.name

    @property
    def exists(self) -> bool:
        return self.record.stage not in ("absent", "checking_out") and self.path.is_dir()

    @property
    def is_unused_spare(self) -> bool:
        """A session has taken it, and no turn has run in it yet. Only a spare is not named by its key."""
        return self.record.name != self.key and not self.record.used_at

    @property
    def pull_request_ref(self) -> str:
        """Where a pull request's head is fetched to. Git keeps a log for refs under `refs/remotes/`."""
        return f"refs/remotes/wakeline-pulls/{self.record.name}"

    def save(self) -> None:
        self.records.write(self.key, self.record)

    async def branch(self) -> str | None:
        return await branch_of(self.path)

    async def create(self, start: str) -> None:
        """Goes on with the session's earlier branch, if it is still there. Otherwise a new one begins at `start`."""
        root, record = self.repository.root, self.record
        if record.stage == "checking_out":  # The daemon died at this step, so no agent has worked here.
            await asyncio.to_thread(shutil.rmtree, self.path, ignore_errors=True)
        elif self.path.is_dir() and any(self.path.iterdir()):  # Otherwise the next attempt would remove it, above.
            raise GitFailed(f"{self.path} is in the way of this conversation's worktree. Move it, then retry")
        earlier = f"refs/heads/{record.branch}"
        goes_on = record.branch and await commit_of(root, earlier)
        if goes_on and await git(root, "for-each-ref", "--format=%(worktreepath)", earlier) not in ("", str(self.path)):
            start, goes_on = goes_on, None  # Someone has that branch checked out, and it must not move under them.
        branch = record.branch if record.branch and goes_on else await self._unused_branch()
        record.stage, record.branch, record.set_up_files = "checking_out", branch, {}
        self.save()
        # Without an upstream, a plain `git push` cannot reach the default branch.
        where = (self.path, branch) if goes_on else ("--no-track", "-b", branch, self.path, start)
        await git(root, "worktree", "add", "--quiet", "--force", "--force", *where)
        record.stage = "checked_out"
        self.save()

    async def _unused_branch(self) -> str:
        """A name that was merged may still be at the remote, where new work could not be pushed over it."""
        first = f"{_BRANCH_PREFIX}{self.record.name}"
        taken = await git(self.repository.root, "for-each-ref", "--format=%(refname)", f"**/{first}*")
        names = itertools.chain([first], (f"{first}-{number}" for number in itertools.count(2)))
        return next(name for name in names if not any(ref.endswith(f"/{name}") for ref in taken.splitlines()))

    async def set_up(self, command: str | None, directory: Path) -> str | None:
        """Runs the operator's command in `directory`. Returns how it failed, with the end of its output."""
        failure = None
        if command:
            before = await unsaved.files_outside_git(self.path) if self.record.stage == "moved" else {}
            agents_own = {path for path, _ in before.items() - self.record.set_up_files.items()}
            failure = await _run(command, directory, {"WORKTREE_SOURCE": str(self.repository.root)})
            after = await unsaved.files_outside_git(self.path)
            self.record.set_up_files = {path: time for path, time in after.items() if path not in agents_own}
        if failure:
            log.warning("the set-up command failed", worktree=str(self.path))
        self.record.stage = "ready"
        return failure

    async def why_kept(self) -> str | None:
        record = self.record
        default = await self.repository.default_branch(record.remote)
        return await unsaved.why_kept(self.path, default, record.merged_commit, record.set_up_files)

    async def remove_if_saved(self) -> bool:
        """A branch that is pushed but not merged is kept, so that the session can go on with it."""
        root, record = self.repository.root, self.record
        if reason := await self.why_kept():
            log.debug("worktree kept", worktree=str(self.path), holds=reason)
            return False
        branch, default = await self.branch(), await self.repository.default_branch(record.remote)
        is_merged = await unsaved.is_merged(self.path, default, record.merged_commit)
        # Forced, since git would otherwise refuse for a submodule, or for a file that the set-up command made.
        await git(root, "worktree", "remove", "--force", self.path)
        await try_git(root, "update-ref", "-d", self.pull_request_ref)
        if is_merged and branch and branch.startswith(_BRANCH_PREFIX):
            await try_git(root, "branch", "--delete", "--force", branch)
        record.stage, record.branch, record.set_up_files = "absent", None if is_merged else branch, {}
        self.save()
        log.info("worktree removed", worktree=str(self.path))
        return True


async def _run(command: str, directory: Path, variables: dict[str, str]) -> str | None:
    # All output goes to stderr, which reaches the daemon's log and whose end is kept.
    arguments = ["/bin/sh", "-c", f"exec >&2 </dev/null\n{command}"]
    try:
        async with asyncio.timeout(_SETUP_TIMEOUT_S), processes.spawn(arguments, directory, variables) as child:
            return await child.failure()
    except TimeoutError:
        return f"It was stopped after {_SETUP_TIMEOUT_S // 60} minutes."
