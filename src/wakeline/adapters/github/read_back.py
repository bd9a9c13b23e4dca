"""Reads back the earlier comments of an issue, a pull request, a review thread, a commit or a discussion."""

from collections.abc import Sequence
from datetime import UTC, datetime
from typing import TypeVar

from wakeline.adapters.api import Channel, CodeLocation, Embed, Entry, ThreadHistory
from wakeline.adapters.github.client import PAGE_SIZE, Client, parse_response
from wakeline.adapters.github.conversations import Conversation
from wakeline.adapters.github.discussions import Discussions
from wakeline.adapters.github.payloads import Commit, Issue, Post
from wakeline.adapters.github.posts import Posts, author_of

T = TypeVar("T")

_EARLIEST = datetime.min.replace(tzinfo=UTC)


class ReadBack:
    def __init__(self, client: Client, discussions: Discussions, posts: Posts) -> None:
        self._client = client
        self._discussions = discussions
        self._posts = posts

    async def thread(self, channel: Channel, thread_id: str, limit: int) -> ThreadHistory:
        where = Conversation.at(channel.id, channel.route, thread_id)
        match where.kind:
            case "comment":
                return await self._issue(where, limit)
            case "review_comment":
                pull = await self._get(where, "pulls", Issue)
                return await self._comment_thread(where, await self._client.posts(where.comments_path), limit, pull)
            case "commit_comment":
                comments = [(where.kind, post) for post in await self._client.posts(where.comments_path)]
                return await self._history(where, await self._commit(where), comments, limit)
        discussion = await self._discussions.read(where)
        if where.root:
            history = await self._comment_thread(where, discussion.comments, limit)
            return ThreadHistory(history.entries, history.complete and where.root not in discussion.cut_threads)
        opening = await self._posts.entry(where.repository, "discussion", discussion.opening)
        # Every comment on a discussion is in a thread, which is read back by itself.
        return ThreadHistory([opening])

    async def _issue(self, where: Conversation, limit: int) -> ThreadHistory:
        issue = await self._get(where, "issues", Issue)
        skipped_pages = max((issue.comments or 0) - limit - 1, 0) // PAGE_SIZE
        comments = await self._client.posts(where.comments_path, page=str(skipped_pages + 1))
        posts = [("comment", post) for post in comments]
        if issue.pull_request is not None:
            issue = await self._get(where, "pulls", Issue)
            reviews = await self._client.posts(f"/repos/{where.repository}/pulls/{where.subject}/reviews")
            # A pending review has no time, and only its author sees it.
            posts = [*(("review", it) for it in reviews if it.submitted_at and it.says_something), *posts]
            posts.sort(key=lambda it: it[1].created_at or it[1].submitted_at or _EARLIEST)
        return await self._history(where, await self._posts.entry(where.repository, "issue", issue), posts, limit)

    async def _comment_thread(
        self, where: Conversation, comments: list[Post], limit: int, pull: Issue | None = None
    ) -> ThreadHistory:
        posts = [post for post in comments if where.root in (post.id, post.in_reply_to_id, post.parent_id)]
        kept = [*posts[:1], *posts[1:][-limit:]]
        entries = [await self._posts.entry(where.repository, where.kind, post, pull) for post in kept]
        for reply in entries[1:]:
            # Each reply repeats the place in the code, which the first comment has shown.
            reply.content = [part for part in reply.content if not isinstance(part, CodeLocation)]
        return ThreadHistory(entries, complete=len(kept) == len(posts))

    async def _commit(self, where: Conversation) -> Entry:
        commit = await self._get(where, "commits", Commit)
        changes = [(file.status, file.filename) for file in commit.files]
        return Entry(
            id=f"commit:{where.subject}",
            text=commit.commit.message,
            content=[Embed(kind="changed files", fields=changes)] if changes else [],
            # A commit can name anyone as its author.
            author=author_of(None, trusted=False),
        )

    async def _history(
        self, where: Conversation, opening: Entry, posts: Sequence[tuple[str, Post]], limit: int
    ) -> ThreadHistory:
        entries = [await self._posts.entry(where.repository, kind, post) for kind, post in posts[-limit:]]
        return ThreadHistory([opening, *entries], complete=len(posts) <= limit)

    async def _get(self, where: Conversation, collection: str, shape: type[T]) -> T:
        response = await self._client.read(f"/repos/{where.repository}/{collection}/{where.subject}")
        return parse_response(response.json(), shape)
