"""Makes a session's worktree ready for a turn, and tells the agent and the asker what they need to know of it."""

import asyncio
import contextlib
from collections.abc import Iterator
from pathlib import Path

from wakeline.agent.daemon.checkouts.checkout import Checkout
from wakeline.agent.daemon.checkouts.following import follow, move_branch, pushed_branch
from wakeline.agent.daemon.checkouts.git import GitFailed, commit_of, contains, git
from wakeline.agent.turn import Turn
from wakeline.common.logs import log
from wakeline.errors import Refusal
from wakeline.wire.approvals import ALLOW, DENY
from wakeline.wire.workplace import Workplace

_SHOW_PROGRESS_AFTER_S = 2
_FORK_APPROVAL_S = 120
_STALE = "I could not fetch the repository, so I am working from the last copy that I have. My daemon's log says why."
_NOT_SET_UP = (
    "The command that sets up my checkout failed, so builds or tests may not work. My daemon's log has its output."
)
_WHERE = "You are in a git worktree of this conversation's own, {at}. Others have theirs, so stay in it."
_FORK = (
    "This pull request's commit `{commit}` comes from a fork. Check it out? That runs its set-up, its git hooks and its"
    " agent settings on the daemon's machine. Otherwise I only read it."
)


class Preparation:
    def __init__(self, checkout: Checkout, turn: Turn, workplace: Workplace) -> None:
        self._checkout, self._repository, self._turn = checkout, checkout.repository, turn
        self._remote = checkout.record.remote
        is_its_repository = workplace.repository in self._repository.remotes.values()
        self._head_ref = workplace.head_ref if is_its_repository else None
        self._notes: list[str] = []

    async def run(self, directory: Path, setup: str | None) -> None:
        checkout, turn = self._checkout, self._turn
        is_new = checkout.is_unused_spare or not checkout.exists
        with self._showing("Fetching the repository"):
            await self._update()
        if self._head_ref and self._remote:
            await self._follow_pull_request(self._remote)
        directory.mkdir(parents=True, exist_ok=True)
        if checkout.record.stage != "ready":
            with self._showing("Setting up a checkout"):
                failure = await checkout.set_up(setup, directory)
            checkout.save()
            if failure:
                self._notes.append(f"The command that sets up the checkout failed. {failure}")
                await self._tell(_NOT_SET_UP)
        turn.default_branch = await self._repository.default_branch(self._remote)
        branch = await checkout.branch()
        where = _WHERE.format(at=f"on the branch `{branch}`" if branch else "on no branch")
        # After `/new` the worktree is old, but the agent knows nothing of it.
        turn.prompt += _section([where, *self._notes])
        turn.resume_prompt += _section([where, *self._notes] if is_new else self._notes)

    async def _update(self) -> None:
        checkout, remote = self._checkout, self._remote
        was_there, is_new = checkout.exists, checkout.is_unused_spare
        # A follow-up in a conversation that has pushed nothing has nothing to fetch, and so does not wait for it.
        if remote and (is_new or self._head_ref or not was_there or await self._may_have_pushed(remote)):
            await self._fetch(remote)
        if is_new or not was_there:
            start = await self._repository.default_commit(remote)
            if not was_there:
                await checkout.create(start)
            if is_new and await commit_of(checkout.path, "HEAD") != start:
                await git(checkout.path, "reset", "--quiet", "--hard", start)
                checkout.record.stage = "checked_out"
        pushed = remote and not self._head_ref and await pushed_branch(checkout.path, remote)
        if pushed and (note := await follow(checkout.path, pushed)):
            self._notes.append(note)

    async def _may_have_pushed(self, remote: str) -> bool:
        return bool(await pushed_branch(self._checkout.path, remote)) or not await self._repository.notes_pushes(remote)

    async def _fetch(self, remote: str) -> None:
        pull_request = [f"+{self._head_ref}:{self._checkout.pull_request_ref}"] if self._head_ref else []
        try:
            await self._repository.fetch(remote, *pull_request)
        except GitFailed as error:
            log.warning("could not fetch", repository=str(self._repository.root), error=str(error))
            self._notes.append(f"The checkout may be out of date, because {error}")
            await self._tell(_STALE)

    async def _follow_pull_request(self, remote: str) -> None:
        checkout = self._checkout
        ref = checkout.pull_request_ref
        commit = await commit_of(checkout.path, ref)
        if commit is None:
            self._notes.append("The pull request's commits could not be fetched, so this is the default branch.")
            return
        # Only someone with write access can put a commit on one of the repository's own branches.
        branches = await self._repository.branches_with(remote, commit)
        if not (branches or await contains(checkout.path, "HEAD", commit) or await self._fork_is_allowed(commit)):
            self._notes.append(
                f"The pull request comes from a fork, and no approver has allowed its commit {commit}, so that is not"
                " checked out. Read it with `git diff` or `git show`. Do not check it out or run any of it."
            )
            return
        if await checkout.branch() not in (checkout.record.branch, *branches):
            self._notes.append(f"The pull request's head is {commit[:12]}. Your checkout is on another branch.")
        elif not await self._leave_default_branch(commit) and (note := await follow(checkout.path, ref)):
            self._notes.append(note)
        heads = [branch for branch, head in branches.items() if head == commit] or list(branches)
        # Once it is merged and its branch deleted, only the default branch has the commit.
        is_merged = await contains(checkout.path, await self._repository.default_commit(remote), commit)
        if len(heads) == 1 and not is_merged:
            self._notes.append(f"To update the pull request, run `git push {remote} HEAD:refs/heads/{heads[0]}`.")

    async def _leave_default_branch(self, commit: str) -> bool:
        """Moves a worktree that has no commits of its own to the pull request, and returns whether it did."""
        tree, default = self._checkout.path, await self._repository.default_commit(self._remote)
        is_elsewhere = await self._checkout.branch() != self._checkout.record.branch
        if is_elsewhere or await commit_of(tree, "HEAD") == commit or not await contains(tree, default, "HEAD"):
            return False
        if not await move_branch(tree, commit):
            return False
        if self._checkout.record.stage == "ready":
            self._checkout.record.stage = "moved"
        self._notes.append(f"It is at the pull request's head, {commit[:12]}.")
        return True

    async def _fork_is_allowed(self, commit: str) -> bool:
        record = self._checkout.record
        if record.denied_commit == commit:
            return False
        text = _FORK.format(commit=commit[:12])
        try:
            with self._showing("Waiting for an approver to allow this fork's code"):
                asked = await self._turn.ask(text, [ALLOW, DENY], kind="approval", timeout_s=_FORK_APPROVAL_S)
        except Refusal as error:
            log.warning("nobody could be asked about a fork's code", error=error.message)
            return False
        if asked.answer == DENY:
            record.denied_commit = commit
        return asked.answer == ALLOW

    async def _tell(self, text: str) -> None:
        with contextlib.suppress(Refusal):  # Some sessions have nowhere to send to.
            await self._turn.send(text)

    def _showing(self, activity: str) -> contextlib.AbstractContextManager[None]:
        return showing_progress(self._turn, activity)


def _section(notes: list[str]) -> str:
    return "\n\n".join(["\n## Your checkout", *notes]) + "\n" if notes else ""


@contextlib.contextmanager
def showing_progress(turn: Turn, activity: str) -> Iterator[None]:
    """Shows the activity if the block lasts long enough for the asker to wonder."""

    async def show() -> None:
        await asyncio.sleep(_SHOW_PROGRESS_AFTER_S)
        with contextlib.suppress(Refusal):
            await turn.progress(activity)

    task = asyncio.create_task(show())
    try:
        yield
    finally:
        task.cancel()
