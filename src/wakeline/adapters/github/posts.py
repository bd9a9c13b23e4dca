"""Translates what someone wrote on GitHub into an entry, whether a webhook brought it or it was read back."""

from wakeline.adapters.api import Author, CodeLocation, Embed, Entry, Part, Quote, converted
from wakeline.adapters.github.conversations import entry_path
from wakeline.adapters.github.files import Files
from wakeline.adapters.github.identity import APP_SUFFIX, Identity
from wakeline.adapters.github.markdown import mentions, split_marker, split_quotations
from wakeline.adapters.github.payloads import Issue, Post, User
from wakeline.adapters.github.trust import by_insider

_GHOST = User("ghost")
_SIDES = {"LEFT": "old", "RIGHT": "new"}


class Posts:
    def __init__(self, identity: Identity, files: Files, alias: str | None) -> None:
        self._identity = identity
        self._files = files
        self._alias = (alias or "").lstrip("@").lower()

    async def entry(self, repository: str, kind: str, post: Post, subject: Issue | None = None) -> Entry:
        """`kind` is the prefix of the entry's id, and `subject` is the pull request of a review comment."""
        entry_id = entry_id_of(kind, post)
        key, body = split_marker(post.body or "")
        login = await self._identity.login()
        author = author_of(post.user, by_insider(post))
        # A token may belong to a person who also comments, so only comments with Wakeline's marker count as `own`.
        own = author.id == login and (key is not None or login.endswith(APP_SUFFIX))
        text, quotations = (body, []) if own else await converted(split_quotations, body)
        if isinstance(post, Issue):
            text = f"{post.title}\n\n{text}".strip()
        names = {login.lower().removesuffix(APP_SUFFIX), self._alias}
        mentioned = await converted(mentions, text)
        has_threads = kind in ("review_comment", "discussion_comment")
        return Entry(
            id=entry_id,
            thread_id=f"{kind}:{post.in_reply_to_id or post.parent_id or post.id}" if has_threads else None,
            text=text,
            content=[*map(Quote, quotations), *_details(kind, post, subject), *self._files.images_elsewhere(body)],
            attachments=self._files.attachments(body, entry_path(repository, entry_id)),
            addressed=not own and bool(mentioned & names),
            mentions_others=bool(mentioned - names),
            own=own,
            author=author,
            provider_time=post.updated_at or post.submitted_at,
        )


def entry_id_of(kind: str, post: Post) -> str:
    return f"{kind}:{post.number if isinstance(post, Issue) else post.id}"


def author_of(user: User | None, trusted: bool) -> Author:
    user = user or _GHOST
    return Author(id=user.login, name=user.login, bot=user.type == "Bot", trusted=trusted)


def _details(kind: str, post: Post, subject: Issue | None) -> list[Part]:
    if isinstance(post, Issue):
        fields = _sidebar(post)
        return [Embed(kind="pull request" if post.head else kind, fields=fields)] if fields else []
    if kind == "review":
        verdict = (post.state or "commented").lower()
        return [] if verdict == "commented" else [Embed(kind="review", fields=[("verdict", verdict)])]
    if not post.path:
        return []
    # Once later commits have changed the lines, only the original numbers are left.
    is_outdated = post.line is None and post.original_line is not None
    location = CodeLocation(
        path=post.path,
        line=post.original_line if is_outdated else post.line,
        start_line=post.original_start_line if is_outdated else post.start_line,
        side=_SIDES.get(post.side or ""),
        hunk=post.diff_hunk or None,
        branch=subject.head.ref if subject and subject.head else None,
        commit=post.original_commit_id if is_outdated else post.commit_id,
    )
    return [location]


def _sidebar(issue: Issue) -> list[tuple[str, str]]:
    state = "merged" if issue.merged else "draft" if issue.draft else issue.state
    fields = {
        "state": state if state != "open" else None,
        "head branch": issue.head and issue.head.ref,
        "base branch": issue.base and issue.base.ref,
        "category": issue.category and issue.category.name,
        "labels": ", ".join(label.name for label in issue.labels or () if label),
        "assignees": ", ".join(user.login for user in issue.assignees or () if user),
        "reviewers": ", ".join(it.login or it.name or "" for it in issue.requested_reviewers or () if it),
        "milestone": issue.milestone and issue.milestone.title,
    }
    return [(name, value) for name, value in fields.items() if value and isinstance(value, str)]
