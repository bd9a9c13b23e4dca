"""Opens and reads pull requests."""

import re
from typing import Any

from msgspec import Struct

from wakeline.adapters.api import (
    FailedCheck,
    HostedRepository,
    NewPullRequest,
    Permanent,
    PullRequest,
    converted,
    safe_to_repeat,
)
from wakeline.adapters.github import payloads
from wakeline.adapters.github.checks import Checks
from wakeline.adapters.github.client import Client, parse_response
from wakeline.adapters.github.inbound import channel_of
from wakeline.adapters.github.markdown import marked, split_marker
from wakeline.adapters.github.payloads import Issue, Payload, User
from wakeline.adapters.github.posts import author_of
from wakeline.adapters.github.trust import by_insider

# The host of an address is ignored: every call goes to the configured API.
_NAME = r"(?:[a-z+]+://[^/\s]+/|[\w.-]+@[\w.-]+:|[\w-]+\.[\w.-]+/)?([\w-]+/(?!\.\.?(?:[/#]|$))[\w.-]+?)"
_REPOSITORY = re.compile(_NAME + r"(?:\.git)?/?", re.ASCII | re.IGNORECASE)
_PULL_REQUEST = re.compile(_NAME + r"(?:#|/pull/)([0-9]{1,18})(?:[/?#]\S*)?", re.ASCII | re.IGNORECASE)


class _Repository(payloads.Repository, kw_only=True):
    default_branch: str


class _Branch(Struct):
    ref: str
    sha: str
    repo: payloads.Repository | None = None
    """None once a fork has been deleted."""


class _Status(Struct):
    """What a pull request has besides the fields of an issue."""

    html_url: str
    head: _Branch
    base: _Branch
    merged: bool = False
    mergeable: bool | None = None
    merged_by: User | None = None


class GitHubPullRequests:
    def __init__(self, client: Client, checks: Checks) -> None:
        self._client = client
        self._checks = checks

    async def repository(self, name: str) -> HostedRepository:
        named = _REPOSITORY.fullmatch(name)
        if not named:
            raise Permanent("Name the repository as owner/repository, or give its URL")
        with safe_to_repeat():
            found = parse_response((await self._client.read(f"/repos/{named[1]}")).json(), _Repository)
        return HostedRepository(name=found.full_name, default_branch=found.default_branch, public=not found.private)

    async def open(self, wanted: NewPullRequest) -> PullRequest:
        if known := await self._find(wanted):
            return known
        body = await converted(lambda text: marked(text, wanted.key), wanted.body)
        fields = {"title": wanted.title, "head": wanted.head, "base": wanted.base, "body": body, "draft": wanted.draft}
        try:
            response = await self._client.write("POST", f"/repos/{wanted.repository}/pulls", json=fields)
        except Permanent as error:
            # GitHub allows one open pull request between two branches, so of two tries at once, one ends here.
            if known := await self._find(wanted):
                return known
            if "'head'" in str(error) or "No commits between" in str(error):
                raise Permanent(f"{error}. Commit your work and push the branch first") from None
            raise
        return _pull_request(response.json())

    async def read(self, reference: str) -> PullRequest:
        named = _PULL_REQUEST.fullmatch(reference)
        if not named:
            raise Permanent("Name the pull request as owner/repository#number, or give its URL")
        with safe_to_repeat():
            return _pull_request((await self._client.read(f"/repos/{named[1]}/pulls/{named[2]}")).json())

    async def failed_checks(self, pull: PullRequest) -> list[FailedCheck]:
        return await self._checks.failed(pull.repository, pull.head_commit)

    async def log_end(self, log_ref: str, length: int) -> str:
        return await self._checks.log_end(log_ref, length)

    def mention(self, sender_id: str) -> str:
        return f"@{sender_id}"

    async def _find(self, wanted: NewPullRequest) -> PullRequest | None:
        # GitHub ignores a `head` that has no owner, and would list every pull request.
        head = wanted.head if ":" in wanted.head else f"{wanted.repository.partition('/')[0]}:{wanted.head}"
        query = {"head": head, "base": wanted.base, "state": "all"}
        with safe_to_repeat():
            response = await self._client.read(f"/repos/{wanted.repository}/pulls", params=query)
            listed = parse_response(response.json(), list[Issue])
        for pull in listed:
            if pull.state == "open" or split_marker(pull.body or "")[0] == wanted.key:
                return await self.read(f"{wanted.repository}#{pull.number}")
        return None


def _pull_request(raw: Any) -> PullRequest:
    issue, status = parse_response(raw, Issue), parse_response(raw, _Status)
    repository, source = status.base.repo, status.head.repo
    if repository is None:
        raise Permanent("GitHub's answer names no repository")
    return PullRequest(
        channel=channel_of(Payload(repository=repository, pull_request=issue)),
        repository=repository.full_name,
        url=status.html_url,
        state="merged" if status.merged else "open" if issue.state == "open" else "closed",
        author=author_of(issue.user, by_insider(issue)),
        head=status.head.ref,
        base=status.base.ref,
        head_commit=status.head.sha,
        from_fork=source is None or source.id != repository.id,
        conflicts=None if status.mergeable is None else not status.mergeable,
        merged_by=status.merged_by.login if status.merged_by else None,
    )
