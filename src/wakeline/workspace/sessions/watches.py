"""The pull requests that sessions watch, and what the turns that those cause carry."""

from collections.abc import Collection
from typing import Any, TypedDict

from msgspec import Struct, convert

from wakeline.common.ids import derived_id
from wakeline.store.dialects import among
from wakeline.store.schema.pull_requests import pull_requests
from wakeline.store.statements import Prepared, select_as
from wakeline.store.transaction import Reader
from wakeline.workspace.sessions.records import Place

WATCH_JOB = "pull_requests"

PULL_REQUEST = "pull_request"
"""The key in a turn's `data`, and in its event's, for the watched pull request that caused the turn."""
ANSWER_AT = "answer_at"
"""The key in a turn's `data` for where its reply goes, if that is not the session's own conversation."""

CHECK_FAILED = "watch.check_failed"
CONFLICTED = "watch.conflicted"
MERGED = "watch.merged"
CLOSED = "watch.closed"
REPORTS = frozenset({CHECK_FAILED, CONFLICTED, MERGED, CLOSED})
"""The `event` of each entry that Wakeline itself makes from a pull request's state."""

# A pull request that is left open for years must not make its row grow for ever.
_MAX_DONE = 200


class PullRequestView(TypedDict):
    id: str
    """Its channel's id, such as `example/widgets#7`."""
    url: str
    repository: str
    state: str
    head: str
    base: str
    head_commit: str
    from_fork: bool


class AnswerPlace(TypedDict):
    binding_id: str
    channel_id: str
    thread_id: str | None
    reply_to_id: str | None


class Watch(Struct):
    id: str
    workspace_id: str
    binding_id: str
    """The binding that receives the pull request's events."""
    repository_key: str | None
    session_id: str
    place: dict[str, Any]
    thread_id: str | None
    requested_by: str | None
    seen: PullRequestView
    """The pull request as it was last read."""
    done: list[str] = []
    """The keys of the reports and notices that must not be repeated."""
    repaired_commits: list[str] = []
    """The head commits that woke the agent for a repair since a person last wrote."""
    repaired_at: int = 0
    changed_at: int = 0
    failures: int = 0
    due_at: int | None = None
    ended_at: int | None = None

    @property
    def home(self) -> Place:
        return convert(self.place, Place)

    def first_time(self, key: str) -> bool:
        """Adds `key` to `done`, and returns whether it is new there."""
        if key in self.done:
            return False
        self.done = [*self.done, key][-_MAX_DONE:]
        return True


_WATCHES = select_as(Watch, pull_requests)
_BY_ID = Prepared(_WATCHES.where(among(pull_requests.c.id, "ids")), Watch)
_IN_REPOSITORY = Prepared(
    _WATCHES.where(among(pull_requests.c.repository_key, "keys"), pull_requests.c.repository_key.is_not(None)), Watch
)


def repository_key(config_id: str, repository: str) -> str:
    return derived_id(config_id, repository)


def watches_by_id(reader: Reader, ids: Collection[str]) -> dict[str, Watch]:
    return {watch.id: watch for watch in reader.all(_BY_ID, ids=list(ids))} if ids else {}


def watches_in(reader: Reader, config_id: str, repository: str) -> list[Watch]:
    """Those that have not ended, and those that were closed and so may be reopened."""
    return reader.all(_IN_REPOSITORY, keys=[repository_key(config_id, repository)])


def pull_request_of(turn_data: dict[str, Any] | None) -> PullRequestView | None:
    return turn_data.get(PULL_REQUEST) if turn_data else None


def answer_place(turn_data: dict[str, Any] | None) -> AnswerPlace | None:
    return turn_data.get(ANSWER_AT) if turn_data else None


def are_answered_together(one: dict[str, Any] | None, other: dict[str, Any] | None) -> bool:
    """Whether one reply may answer two turns of a session, given their `data`."""
    first, second = answer_place(one), answer_place(other)
    if first and second:
        return (first["channel_id"], first["thread_id"]) == (second["channel_id"], second["thread_id"])
    return not (first or second) and pull_request_of(one) == pull_request_of(other)
