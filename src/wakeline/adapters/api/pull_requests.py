"""What an adapter for a code host offers, so that agents can open pull requests and follow them."""

from dataclasses import dataclass
from typing import Literal, Protocol

from wakeline.wire.facts import Author, Channel

PullRequestState = Literal["open", "merged", "closed"]


@dataclass(frozen=True, kw_only=True)
class HostedRepository:
    name: str
    """As the provider spells it, such as `example/widgets`."""
    default_branch: str
    public: bool


@dataclass(frozen=True, kw_only=True)
class NewPullRequest:
    key: str
    """24 hexadecimal digits, the same on every try of one turn."""
    repository: str
    head: str
    base: str
    title: str
    body: str
    """Markdown. It ends with the credit to whoever asked."""
    draft: bool


@dataclass(frozen=True, kw_only=True)
class PullRequest:
    channel: Channel
    """Where its comments and reviews arrive, as facts name it. `public` is set."""
    repository: str
    url: str
    state: PullRequestState
    author: Author
    head: str
    base: str
    head_commit: str
    from_fork: bool
    conflicts: bool | None
    """None while the provider is still working it out."""
    merged_by: str | None = None


@dataclass(frozen=True, kw_only=True)
class FailedCheck:
    name: str
    url: str | None = None
    summary: str | None = None
    log_ref: str | None = None
    """What `PullRequests.log_end` needs, if the provider has the check's log."""


class PullRequests(Protocol):
    """Every method is safe to repeat, and raises a `ProviderError`."""

    async def repository(self, name: str) -> HostedRepository:
        """`name` is as a person or git writes it: a name, a web address or a remote's URL."""

    async def open(self, wanted: NewPullRequest) -> PullRequest:
        """Returns the branch's open pull request, or the one made with this `key`. Only if there is none, opens one."""

    async def read(self, reference: str) -> PullRequest:
        """`reference` is the pull request's web address or its channel's id."""

    async def failed_checks(self, pull: PullRequest) -> list[FailedCheck]:
        """The checks whose latest run on the head commit failed."""

    async def log_end(self, log_ref: str, length: int) -> str:
        """At most `length` characters of plain text, which end where the check failed."""

    def mention(self, sender_id: str) -> str:
        """Markdown that names one of this provider's own users."""
