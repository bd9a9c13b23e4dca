"""Translates GitHub's webhook deliveries into facts."""

from dataclasses import dataclass
from typing import Any, Literal

from wakeline.adapters.api import Action, Author, Channel, Entry, Fact, converted, shaped
from wakeline.adapters.github.config import GitHubConfig
from wakeline.adapters.github.identity import APP_SUFFIX, Identity
from wakeline.adapters.github.markdown import mentions, split_marker
from wakeline.adapters.github.payloads import Issue, Payload, Post, User, trimmed
from wakeline.adapters.github.trust import by_insider, is_trusted_event

# The events that carry someone's text: the payload's field for it, and the prefix of its entry id.
_POST_EVENTS = {
    "issues": ("issue", "issue"),
    "pull_request": ("pull_request", "issue"),
    "issue_comment": ("comment", "comment"),
    "pull_request_review": ("review", "review"),
    "pull_request_review_comment": ("comment", "review_comment"),
}
_POST_ACTIONS = {"opened", "created", "submitted", "edited", "deleted"}
_GHOST = User("ghost")


@dataclass(frozen=True)
class Event:
    """One webhook delivery."""

    id: str
    name: str
    payload: Payload
    raw: Any

    @classmethod
    def of(cls, delivery_id: str, name: str, raw: Any) -> "Event":
        return cls(delivery_id, name, shaped(raw, Payload), raw)

    @property
    def full_name(self) -> str:
        return f"{self.name}.{self.payload.action}" if self.payload.action else self.name

    def fact(self, kind: Literal["entry", "entry_removed", "action"], entry: Entry, **more: Any) -> Fact:
        return Fact(kind=kind, source_event_id=self.id, channel=_channel(self.payload), entry=entry, **more)


class Inbound:
    def __init__(self, config: GitHubConfig, identity: Identity) -> None:
        self._rules = frozenset(config.wake_on)
        self._alias = (config.mention or "").lstrip("@").lower()
        self._identity = identity

    async def fact(self, event: Event) -> Fact | None:
        payload = event.payload
        if event.name in _POST_EVENTS and payload.action in _POST_ACTIONS:
            field, prefix = _POST_EVENTS[event.name]
            post: Post | None = getattr(payload, field)
            if not (post and payload.subject and payload.repository):
                return None
            entry_id = f"{prefix}:{post.number if isinstance(post, Issue) else post.id}"
            if payload.action == "deleted":
                return event.fact("entry_removed", Entry(id=entry_id), provider_lifecycle=event.full_name)
            return await self._post_fact(event, post, entry_id)
        if event.name == "check_run" and payload.requested_action and payload.check_run and payload.sender:
            # GitHub shows a check's buttons only to people with write access.
            button, sender = payload.requested_action.identifier, payload.sender.login
            action = Action(id=button, actor_id=sender, actor_name=sender, value=button, trusted=True)
            return event.fact("action", Entry(id=f"check_run:{payload.check_run.id}"), action=action)
        if not self._wakes(event):
            return None
        entry = Entry(
            id=f"event:{event.id}",
            text=_summary(event),
            addressed=True,
            author=_author(payload.sender, is_trusted_event(event.name, payload)),
            event=event.full_name,
            data=trimmed(event.raw),
        )
        return event.fact("entry", entry)

    async def _post_fact(self, event: Event, post: Post, entry_id: str) -> Fact | None:
        key, text = split_marker(post.body or "")
        if isinstance(post, Issue):
            text = _topic(post)
        wakes = self._wakes(event)
        if not (text or wakes):
            return None  # A review that only holds line comments, which come as events of their own.
        login = await self._identity.login()
        author = _author(post.user, by_insider(post))
        # A token may belong to a person who also comments, so only comments with Wakeline's marker count as `own`.
        own = author.id == login and (key is not None or login.endswith(APP_SUFFIX))
        names = {login.lower().removesuffix(APP_SUFFIX), self._alias}
        mentioned = await converted(mentions, text)
        on_a_line = event.name == "pull_request_review_comment"
        entry = Entry(
            id=entry_id,
            thread_id=f"review_comment:{post.in_reply_to_id or post.id}" if on_a_line else None,
            text=text or _summary(event),
            addressed=not own and (wakes or bool(mentioned & names)),
            mentions_others=bool(mentioned - names),
            own=own,
            edited=event.payload.action == "edited",
            author=author,
            provider_time=post.updated_at or post.submitted_at,
            event=event.full_name,
            data=trimmed(event.raw),
        )
        return event.fact("entry", entry)

    def _wakes(self, event: Event) -> bool:
        names = {event.name, event.full_name.lower()}
        if result := event.payload.result:
            names |= {f"{name}:{result.lower()}" for name in names}
        return not self._rules.isdisjoint(names)


def _channel(payload: Payload) -> Channel:
    repository, subject = payload.repository, payload.subject
    if repository is None:
        owner = payload.organization.login if payload.organization else "github"
        return Channel(id=owner, name=owner, kind="issue", reply_mode="none")
    number = subject.number if subject else next((pull.number for pull in payload.pulls), None)
    name = repository.full_name if number is None else f"{repository.full_name}#{number}"
    erased = payload.action == "deleted" and payload.comment is None
    return Channel(
        id=name,
        name=name,
        kind="issue",
        reply_mode="none" if number is None else "entry",
        topic=("" if erased else _topic(subject)) if subject else None,
        public=not repository.private,
    )


def _topic(issue: Issue) -> str:
    return f"{issue.title}\n\n{issue.body or ''}".strip()


def _author(user: User | None, trusted: bool) -> Author:
    user = user or _GHOST
    return Author(id=user.login, name=user.login, bot=user.type == "Bot", trusted=trusted)


def _summary(event: Event) -> str:
    """A one-line summary. It quotes no title or message, which even in a trusted event may be a stranger's."""
    payload = event.payload
    run, subject = payload.run, payload.subject
    parts = [
        f"{event.full_name}: {payload.result}" if payload.result else event.full_name,
        run and run.name and f"({run.name})",
        payload.ref and f"on {payload.ref}",
        payload.repository and f"in {payload.repository.full_name}",
        (run and run.html_url) or (subject and subject.html_url),
    ]
    return " ".join(part for part in parts if isinstance(part, str) and part)
