"""Translates GitHub's webhook deliveries into facts."""

from dataclasses import dataclass
from typing import Any, Literal

from wakeline.adapters.api import (
    Action,
    Channel,
    Entry,
    Fact,
    Placeholder,
    ProviderError,
    Text,
    shaped,
)
from wakeline.adapters.github.client import PAGE_SIZE, Client, parse_response
from wakeline.adapters.github.config import GitHubConfig
from wakeline.adapters.github.event_details import event_details
from wakeline.adapters.github.payloads import Issue, Payload, Post, fields_that_fit, trimmed
from wakeline.adapters.github.posts import Posts, author_of, entry_id_of
from wakeline.adapters.github.trust import is_trusted_event

# The events that carry someone's text: the payload's field for it, and the prefix of its entry id.
_POST_EVENTS = {
    "issues": ("issue", "issue"),
    "pull_request": ("pull_request", "issue"),
    "issue_comment": ("comment", "comment"),
    "pull_request_review": ("review", "review"),
    "pull_request_review_comment": ("comment", "review_comment"),
    "commit_comment": ("comment", "commit_comment"),
    "discussion": ("discussion", "discussion"),
    "discussion_comment": ("comment", "discussion_comment"),
}
_POST_ACTIONS = {"opened", "created", "submitted", "edited", "deleted"}
# GitHub waits only ten seconds for a webhook's response.
_FETCH_TIMEOUT_S = 4


@dataclass(frozen=True)
class Event:
    """One webhook delivery."""

    id: str
    name: str
    payload: Payload
    raw: Any

    @classmethod
    def of(cls, delivery_id: str, name: str, raw: Any) -> "Event":
        """Only someone's text must have the expected shape. Other events give the same names to other things."""
        action = raw.get("action") if isinstance(raw, dict) else None
        is_other = name not in _POST_EVENTS or (isinstance(action, str) and action not in _POST_ACTIONS)
        if is_other:
            raw = raw if isinstance(raw, dict) else {}
        return cls(delivery_id, name, fields_that_fit(raw) if is_other else shaped(raw, Payload), raw)

    @property
    def full_name(self) -> str:
        return f"{self.name}.{self.payload.action}" if self.payload.action else self.name

    def fact(self, kind: Literal["entry", "entry_removed", "action"], entry: Entry, **more: Any) -> Fact:
        return Fact(kind=kind, source_event_id=self.id, channel=channel_of(self.payload), entry=entry, **more)


class Inbound:
    def __init__(self, config: GitHubConfig, client: Client, posts: Posts) -> None:
        self._rules = frozenset(config.wake_on)
        self._client = client
        self._posts = posts

    async def fact(self, event: Event) -> Fact | None:
        payload = event.payload
        if event.name in _POST_EVENTS and payload.action in _POST_ACTIONS:
            return await self._post_fact(event)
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
            content=event_details(event.raw),
            addressed=True,
            author=author_of(payload.sender, is_trusted_event(event.name, payload)),
            event=event.full_name,
            data=trimmed(event.raw),
        )
        return event.fact("entry", entry)

    async def _post_fact(self, event: Event) -> Fact | None:
        payload, (field, kind) = event.payload, _POST_EVENTS[event.name]
        post: Post | None = getattr(payload, field)
        if not (post and payload.repository and (payload.subject or payload.commented_commit)):
            return None
        if payload.action == "deleted":
            return event.fact("entry_removed", Entry(id=entry_id_of(kind, post)), provider_lifecycle=event.full_name)
        wakes = self._wakes(event)
        if kind == "review" and not (post.says_something or wakes):
            return None  # The review only holds line comments, which come as events of their own.
        entry = await self._posts.entry(payload.repository.full_name, kind, post, payload.subject)
        if wakes and not entry.own:
            entry.addressed = True
        if not (entry.text or post.body):
            entry.text = _summary(event)
        if kind == "review" and entry.addressed and payload.subject:
            await self._add_line_comments(entry, payload.repository.full_name, payload.subject, post)
        entry.edited, entry.event, entry.data = payload.action == "edited", event.full_name, trimmed(event.raw)
        return event.fact("entry", entry)

    async def _add_line_comments(self, entry: Entry, repository: str, pull: Issue, review: Post) -> None:
        """A review is shown with its line comments. Their own events go to other sessions, one for each thread."""
        path = f"/repos/{repository}/pulls/{pull.number}/reviews/{review.id}/comments"
        try:
            response = await self._client.read(path, params={"per_page": PAGE_SIZE}, timeout_s=_FETCH_TIMEOUT_S)
            comments = parse_response(response.json(), list[Post])
        except ProviderError:
            entry.content.append(Placeholder("the review's line comments, if any, which could not be fetched"))
            return
        for comment in comments:
            inner = await self._posts.entry(repository, "review_comment", comment, pull)
            entry.content += [*inner.content, Text(inner.text)]
            entry.attachments += inner.attachments
        if len(comments) == PAGE_SIZE:
            entry.content.append(Placeholder(f"any line comments after the first {PAGE_SIZE}"))

    def _wakes(self, event: Event) -> bool:
        names = {event.name, event.full_name.lower()}
        if result := event.payload.result:
            names |= {f"{name}:{result.lower()}" for name in names}
        return not self._rules.isdisjoint(names)


def channel_of(payload: Payload) -> Channel:
    repository, subject = payload.repository, payload.subject
    if repository is None:
        owner = payload.organization.login if payload.organization else "github"
        return Channel(id=owner, name=owner, kind="issue", reply_mode="none")
    number = subject.number if subject else next((pull.number for pull in payload.pulls), None)
    name, opening = repository.full_name, None
    if number is not None:
        name, opening = (
            f"{name}#{number}",
            f"{'discussion' if subject and subject is payload.discussion else 'issue'}:{number}",
        )
    elif sha := payload.commented_commit:
        name, opening = f"{name}@{sha}", f"commit:{sha}"
    erased = payload.action == "deleted" and payload.comment is None
    is_pull_request = payload.pull_request or (subject.pull_request is not None if subject else payload.pulls)
    route = {
        Channel.OPENING_ENTRY_ID: opening,
        Channel.REPOSITORY: repository.full_name,
        Channel.CLONE_URL: repository.clone_url,
        Channel.HEAD_REF: f"refs/pull/{number}/head" if is_pull_request else None,
    }
    return Channel(
        id=name,
        name=name,
        kind="issue",
        reply_mode="entry" if opening else "none",
        topic=("" if erased else _topic(subject)) if subject else None,
        public=not repository.private,
        route={key: value for key, value in route.items() if value},
    )


def _topic(issue: Issue) -> str:
    return f"{issue.title}\n\n{issue.body or ''}".strip()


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
