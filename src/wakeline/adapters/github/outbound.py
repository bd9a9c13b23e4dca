"""Sends outbox operations to GitHub, and finds a comment whose send had an unknown outcome."""

from contextlib import suppress
from datetime import UTC, timedelta

from wakeline.adapters.api import Permanent, PlaceGone, Send, Sent, UnknownOutcome, converted, emoji_character
from wakeline.adapters.github.client import Client, Missing
from wakeline.adapters.github.conversations import Conversation, entry_path, split_entry_id
from wakeline.adapters.github.discussions import Discussions
from wakeline.adapters.github.identity import Identity
from wakeline.adapters.github.markdown import marked, split_marker

_REACTIONS = {
    "👀": "eyes",
    "👍": "+1",
    "👎": "-1",
    "😄": "laugh",
    "😕": "confused",
    "❤": "heart",
    "🎉": "hooray",
    "🚀": "rocket",
}
_CLOCK_SKEW = timedelta(minutes=5)


class Outbound:
    def __init__(self, client: Client, identity: Identity, discussions: Discussions) -> None:
        self._client = client
        self._identity = identity
        self._discussions = discussions

    async def send(self, send: Send) -> Sent:
        match send.operation:
            case "post" | "reply":
                where = Conversation.of(send)
                try:
                    return Sent(where.entry_id(await self._comment(where, await _body(send))))
                except Missing as error:
                    # Whoever can read a pull request or a discussion can read its threads.
                    raise PlaceGone(
                        str(error), gone="thread" if where.root else "channel", open_to_channel=True
                    ) from None
            case "edit":
                await self._edit(send)
                return Sent(send.target_entry_id)
            case "delete":
                with suppress(Missing):
                    await self._delete(send)
            case "react":
                await self._react(send)
            case _:
                raise Permanent(f"GitHub cannot {send.operation}")
        return Sent()

    async def find(self, send: Send) -> Sent | None:
        if send.operation not in ("post", "reply"):
            return None  # The other operations are safe to repeat.
        where, login = Conversation.of(send), await self._identity.login()
        if where.is_discussion:
            comments = (await self._discussions.read(where)).comments
        else:
            since = (send.queued_at - _CLOCK_SKEW).astimezone(UTC).strftime("%Y-%m-%dT%H:%M:%SZ")
            comments = await self._client.posts(where.comments_path, since=since)
        own = (comment for comment in reversed(comments) if comment.user and comment.user.login == login)
        return next((Sent(where.entry_id(it.id)) for it in own if split_marker(it.body or "")[0] == send.key), None)

    async def _comment(self, where: Conversation, body: str) -> object:
        if where.is_discussion:
            return await self._discussions.comment(where, body)
        path = f"{where.comments_path}/{where.root}/replies" if where.root else where.comments_path
        response = await self._client.write("POST", path, json={"body": body})
        if (comment_id := response.json().get("id")) is None:
            raise UnknownOutcome("GitHub's answer names no comment")
        return comment_id

    async def _edit(self, send: Send) -> None:
        if _target_kind(send) == "discussion_comment":
            await self._discussions.edit(Conversation.of(send), send.target_entry_id, await _body(send))
        else:
            await self._client.write("PATCH", _comment_path(send), json={"body": await _body(send)})

    async def _delete(self, send: Send) -> None:
        if _target_kind(send) == "discussion_comment":
            await self._discussions.delete(Conversation.of(send), send.target_entry_id)
        else:
            await self._client.write("DELETE", _comment_path(send))

    async def _react(self, send: Send) -> None:
        name = (send.reaction or "").strip(":")
        content = name if name in _REACTIONS.values() else _REACTIONS.get(emoji_character(name)[:1])
        if content is None:
            raise Permanent(f"GitHub has only these reactions: {', '.join(_REACTIONS.values())}")
        if _target_kind(send) in ("discussion", "discussion_comment"):
            await self._discussions.react(Conversation.of(send), send.target_entry_id, content)
        # A review or a plain event cannot take the acknowledging reaction.
        elif content != "eyes" or entry_path("", send.target_entry_id):
            await self._client.write("POST", f"{_target_path(send)}/reactions", json={"content": content})


def _target_kind(send: Send) -> str:
    return split_entry_id(send.target_entry_id)[0]


def _target_path(send: Send) -> str:
    if path := entry_path(Conversation.of(send).repository, send.target_entry_id):
        return path
    raise Permanent("That entry is not an issue, a pull request or a comment")


def _comment_path(send: Send) -> str:
    if _target_kind(send) in ("issue", "discussion"):
        raise Permanent("Only a comment can be edited or deleted")
    return _target_path(send)


async def _body(send: Send) -> str:
    return await converted(lambda text: marked(text, send.key), send.text)
