"""Starts and ends the watch on a pull request, and keeps what was last read of it."""

from collections.abc import Collection

import msgspec
from sqlalchemy import func, select

from wakeline.adapters.api import PullRequest
from wakeline.common.backoff import backoff
from wakeline.common.clock import DAY, HOUR, MINUTE, SECOND
from wakeline.common.inline_text import as_code
from wakeline.errors import Conflict, TooMany
from wakeline.i18n import msg
from wakeline.pipeline.inbound.receipts import record_refusal
from wakeline.pipeline.inbound.watched import is_orphan, is_paused, link_to, tell_session
from wakeline.pipeline.triggers.records import Origin
from wakeline.store.schema.pull_requests import pull_requests
from wakeline.store.transaction import Reader, Tx
from wakeline.workspace.bindings.routing import Binding, routing_of
from wakeline.workspace.sessions.watches import (
    WATCH_JOB,
    PullRequestView,
    Watch,
    repository_key,
    watches_by_id,
    watches_in,
)

MAX_PER_SESSION = 20

# Without a hint, a pull request is read after a quarter of the time for which it has not changed, within these bounds.
_SHORTEST_REST = MINUTE
_LONGEST_REST = HOUR
_IDLE_DAYS = 60
_MAX_NAME_LENGTH = 100


def view_of(pull: PullRequest) -> PullRequestView:
    return PullRequestView(
        id=pull.channel.id,
        url=pull.url,
        repository=pull.repository,
        state=pull.state,
        head=pull.head,
        base=pull.base,
        head_commit=pull.head_commit,
        from_fork=pull.from_fork,
    )


def require_room(reader: Reader, session_id: str) -> None:
    watched = select(func.count()).where(pull_requests.c.session_id == session_id, pull_requests.c.due_at.is_not(None))
    if reader.scalar(watched) >= MAX_PER_SESSION:
        raise TooMany(
            msg("This conversation watches {n} open pull requests; one must be merged or closed", n=MAX_PER_SESSION)
        )


def start_watch(tx: Tx, origin: Origin, binding: Binding, pull: PullRequest, *, take_over: bool) -> None:
    channel_id = binding.channel_id(pull.channel.id)
    known = watches_by_id(tx, [channel_id]).get(channel_id)
    if known and not (known.ended_at or is_orphan(routing_of(tx), known)):
        if known.session_id == origin.place.id:
            return
        if not take_over:
            raise Conflict(
                msg(
                    "That branch already has the pull request {url}, which another conversation watches."
                    " Use a new branch, or call `watch_pull_request` to take it over",
                    url=pull.url,
                )
            )
        tell_session(tx, known, msg("Another conversation has taken over {pull_request}.", pull_request=link_to(known)))
    watch = Watch(
        id=channel_id,
        workspace_id=tx.workspace_id,
        binding_id=binding.id,
        repository_key=repository_key(binding.config_id, pull.repository),
        session_id=origin.place.id,
        place=msgspec.to_builtins(origin.place),
        thread_id=origin.thread_id or origin.place.thread_id,
        requested_by=origin.requested_by,
        seen=view_of(pull),
        changed_at=tx.now,
    )
    _read_at(tx, watch, tx.now)


def hinted_at(reader: Reader, config_id: str, repository: str, refs: Collection[str]) -> list[str]:
    """The ids of the watches that one of `refs` names."""

    def names(watch: Watch) -> tuple[str, ...]:
        seen = watch.seen
        return (seen["id"],) if watch.ended_at else (seen["id"], seen["head"], seen["base"], seen["head_commit"])

    return [watch.id for watch in watches_in(reader, config_id, repository) if any(it in refs for it in names(watch))]


def make_due(tx: Tx, ids: list[str]) -> None:
    for watch in watches_by_id(tx, ids).values():
        watch.failures = 0
        _read_at(tx, watch, tx.now)


def claim_watches(tx: Tx, ids: list[str], lease: int) -> list[Watch]:
    """Returns the due watches that are to be read. Each one's `due_at` identifies this claim."""
    routing, claimed = routing_of(tx), []
    for watch in watches_by_id(tx, ids).values():
        if watch.due_at is None or watch.due_at > tx.now:
            continue
        if is_orphan(routing, watch):
            _end(tx, watch)
        elif is_paused(routing, watch):
            _read_at(tx, watch, tx.now + _SHORTEST_REST)
        elif watch.seen["state"] == "open" and tx.now - watch.changed_at > _IDLE_DAYS * DAY:
            text = msg(
                "{pull_request} has had no push for {days} days, so I no longer watch it.",
                pull_request=link_to(watch),
                days=_IDLE_DAYS,
            )
            tell_session(tx, watch, text)
            _end(tx, watch)
        else:
            _read_at(tx, watch, tx.now + lease)
            claimed.append(watch)
    return claimed


def record_state(tx: Tx, claimed: Watch, pull: PullRequest) -> Watch | None:
    """Stores what was read, and announces a merge or a close. Returns None if a later read has taken over."""
    watch = _still_claimed(tx, claimed)
    if watch is None or watch.seen == view_of(pull):
        return watch
    was, watch.seen, watch.changed_at = watch.seen["state"], view_of(pull), tx.now
    if pull.state != was and watch.place["channel_id"] != watch.id:
        tell_session(tx, watch, _announcement(watch, pull))
    tx.update(pull_requests, [watch])
    return watch


def finish_read(tx: Tx, claimed: Watch, reported: list[str], is_settled: bool) -> None:
    """`is_settled` is false while the provider has not worked out whether there are conflicts."""
    watch = _still_claimed(tx, claimed)
    if watch is None:
        return
    for key in reported:
        watch.first_time(key)
    if watch.seen["state"] != "open":
        _end(tx, watch)
        return
    rest = min(max((tx.now - watch.changed_at) // 4, _SHORTEST_REST), _LONGEST_REST)
    watch.failures = 0 if is_settled else watch.failures + 1
    _read_at(tx, watch, tx.now + (rest if is_settled else min(_retry_wait(watch), rest)))


def record_failure(tx: Tx, claimed: Watch, cause: str, asked_wait: int, is_lasting: bool) -> None:
    watch = _still_claimed(tx, claimed)
    binding = routing_of(tx).by_id.get(claimed.binding_id)
    if watch is None or binding is None:
        return
    if is_lasting and watch.first_time("unreadable"):
        reason = msg("{pull_request} cannot be read: {cause}", pull_request=watch.seen["id"], cause=cause)
        record_refusal(tx, binding.config_id, reason)
        # The cause stays out of the notice, since the conversation may be public.
        text = msg(
            "I cannot read {pull_request} or its checks, so I may miss a failure. An admin finds the cause with "
            "`wakeline trace`.",
            pull_request=link_to(watch),
        )
        tell_session(tx, watch, text)
    watch.failures += 1
    _read_at(tx, watch, tx.now + max(asked_wait, _retry_wait(watch)))


def _announcement(watch: Watch, pull: PullRequest) -> str:
    link, base = link_to(watch), as_code(pull.base, _MAX_NAME_LENGTH)
    if pull.state == "open":
        return msg("{pull_request} was reopened.", pull_request=link)
    if pull.state == "closed":
        return msg("{pull_request} was closed without being merged.", pull_request=link)
    if pull.merged_by is None:
        return msg("{pull_request} was merged into {base}.", pull_request=link, base=base)
    name = as_code(pull.merged_by, _MAX_NAME_LENGTH)
    return msg("{pull_request} was merged into {base} by {name}.", pull_request=link, base=base, name=name)


def _still_claimed(tx: Tx, claimed: Watch) -> Watch | None:
    watch = watches_by_id(tx, [claimed.id]).get(claimed.id)
    return watch if watch and watch.due_at == claimed.due_at else None


def _retry_wait(watch: Watch) -> int:
    return round(backoff(watch.failures, first=SECOND, longest=_LONGEST_REST))


def _read_at(tx: Tx, watch: Watch, due_at: int) -> None:
    watch.due_at, watch.ended_at = due_at, None
    tx.upsert(pull_requests, [watch])
    tx.wake_job(WATCH_JOB, due_at)


def _end(tx: Tx, watch: Watch) -> None:
    watch.due_at, watch.ended_at = None, tx.now
    if watch.seen["state"] != "closed":
        watch.repository_key = None
    tx.update(pull_requests, [watch])
