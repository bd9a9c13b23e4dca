"""Turns the state of a watched pull request into facts: failed checks, conflicts, and its end."""

import asyncio

from wakeline.adapters.api import FailedCheck, ProviderError, PullRequest, PullRequests, Retryable
from wakeline.common.clipping import shorten
from wakeline.common.ids import derived_id
from wakeline.pipeline.providers.running_adapter import RunningAdapter
from wakeline.wire.content import Embed, Part, Placeholder
from wakeline.wire.facts import Author, Entry, Fact
from wakeline.workspace.sessions.watches import CHECK_FAILED, CLOSED, CONFLICTED, MERGED, Watch

MAX_CHECKS = 10
"""How many failed checks of one commit are reported. A broken build can fail hundreds in the same way."""
LOG_END_LENGTH = 6000

_MAX_SUMMARY_LENGTH = 2000
_LOG_TIMEOUT_S = 12


class Reports:
    """A fact's id is derived from what it reports, so a repeat after a crash is a duplicate."""

    def __init__(self, running: RunningAdapter, host: PullRequests, watch: Watch, pull: PullRequest) -> None:
        self._running, self._host, self._watch, self._pull = running, host, watch, pull

    def of_state(self) -> list[Fact]:
        pull = self._pull
        if pull.state == "merged":
            return self._new(MERGED, f"{pull.url} was merged.")
        if pull.state == "closed":
            return self._new(CLOSED, f"{pull.url} was closed without being merged.")
        text = f"{pull.url} conflicts with its base branch, as of commit {pull.head_commit}."
        return self._new(CONFLICTED, text) if pull.conflicts else []

    async def of_checks(self) -> list[Fact]:
        if self._pull.state != "open":
            return []
        done = self._watch.done
        failed = {self._key(CHECK_FAILED, it.name): it for it in await self._host.failed_checks(self._pull)}
        room = MAX_CHECKS - sum(key.startswith(self._prefix(CHECK_FAILED)) for key in done)
        new = [check for key, check in failed.items() if key not in done][: max(room, 0)]
        logs = await asyncio.gather(*map(self._log, new))
        return [fact for check, log in zip(new, logs, strict=True) for fact in self._failed(check, log)]

    def _failed(self, check: FailedCheck, log: list[Part]) -> list[Fact]:
        # All that the check says is in embeds, which a prompt labels as untrusted.
        summary = check.summary and shorten(check.summary, _MAX_SUMMARY_LENGTH)
        about = Embed(kind="failed check", title=check.name, url=check.url, text=summary)
        text = f"A check failed on commit {self._pull.head_commit} of {self._pull.url}."
        return self._new(CHECK_FAILED, text, check.name, [about, *log])

    async def _log(self, check: FailedCheck) -> list[Part]:
        if check.log_ref is None:
            return []
        try:
            async with asyncio.timeout(_LOG_TIMEOUT_S):
                end = await self._host.log_end(check.log_ref, LOG_END_LENGTH)
        except (ProviderError, TimeoutError) as error:
            if not self._watch.failures:
                # A log can be missing for a moment after its check has ended.
                raise Retryable(self._running.describe(error)) from None
            return [Placeholder(f"the check's log, which could not be fetched: {self._running.describe(error)}")]
        return [Embed(kind="end of its log", text=self._running.without_secrets(end))]

    def _new(self, event: str, text: str, name: str = "", content: list[Part] | None = None) -> list[Fact]:
        key = self._key(event, name)
        if key in self._watch.done:
            return []
        entry = Entry(id=key, text=text, content=content or [], author=self._author(event), event=event)
        return [Fact(kind="entry", source_event_id=key, channel=self._pull.channel, entry=entry)]

    def _author(self, event: str) -> Author:
        """A fork's code writes its own logs, so its checks count as coming from the pull request's author."""
        author = self._pull.author
        if self._pull.from_fork and event == CHECK_FAILED:
            return Author(id=author.id, name=author.name, bot=True, trusted=author.trusted)
        return Author(id=self._running.adapter_id, bot=True, trusted=True)

    def _prefix(self, event: str) -> str:
        return f"{event}:{self._pull.head_commit[:12]}:"

    def _key(self, event: str, name: str) -> str:
        return self._prefix(event) + derived_id(self._watch.id, self._watch.session_id, name)[-12:]
