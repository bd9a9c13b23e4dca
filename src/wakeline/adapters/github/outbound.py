"""Sends outbox operations to GitHub, and finds a comment whose send had an unknown outcome."""

import re
from contextlib import suppress
from dataclasses import dataclass
from datetime import UTC, timedelta

from wakeline.adapters.api import Permanent, Send, Sent, UnknownOutcome, converted, emoji_character
from wakeline.adapters.github.client import Client, Missing
from wakeline.adapters.github.identity import Identity
from wakeline.adapters.github.markdown import marked, split_marker

_CHANNEL = re.compile(r"([\w-]+/(?!\.\.?#)[\w.-]+)#([0-9]+)", re.ASCII)
_ENTRY = re.compile(r"(issue|comment|review_comment):([0-9]+)")
_COLLECTIONS = {"issue": "issues", "comment": "issues/comments", "review_comment": "pulls/comments"}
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


@dataclass(frozen=True)
class _Conversation:
    """An issue's comments, or one review thread of a pull request."""

    repository: str
    number: str
    review_root: str | None

    @classmethod
    def of(cls, send: Send) -> "_Conversation":
        channel = _CHANNEL.fullmatch(send.channel_id)
        if not channel:
            raise Permanent("A GitHub channel is an issue or pull request, written as owner/repository#number")
        thread = _ENTRY.fullmatch(send.thread_id or "")
        return cls(channel[1], channel[2], thread[2] if thread and thread[1] == "review_comment" else None)

    @property
    def comments(self) -> str:
        return f"/repos/{self.repository}/{'pulls' if self.review_root else 'issues'}/{self.number}/comments"

    def sent(self, comment_id: object) -> Sent:
        return Sent(entry_id=f"{'review_comment' if self.review_root else 'comment'}:{comment_id}")


class Outbound:
    def __init__(self, client: Client, identity: Identity) -> None:
        self._client = client
        self._identity = identity

    async def send(self, send: Send) -> Sent:
        if send.operation in ("post", "reply"):
            where = _Conversation.of(send)
            path = f"{where.comments}/{where.review_root}/replies" if where.review_root else where.comments
            response = await self._client.write("POST", path, json=await _comment(send))
            if (comment_id := response.json().get("id")) is None:
                raise UnknownOutcome("GitHub's answer names no comment")
            return where.sent(comment_id)
        if send.operation == "edit":
            await self._client.write("PATCH", _comment_path(send), json=await _comment(send))
            return Sent(entry_id=send.target_entry_id)
        if send.operation == "delete":
            with suppress(Missing):
                await self._client.write("DELETE", _comment_path(send))
        elif send.operation == "react":
            await self._react(send)
        else:
            raise Permanent(f"GitHub cannot {send.operation}")
        return Sent()

    async def find(self, send: Send) -> Sent | None:
        if send.operation not in ("post", "reply"):
            return None  # The other operations are safe to repeat.
        where, login = _Conversation.of(send), await self._identity.login()
        since = (send.queued_at - _CLOCK_SKEW).astimezone(UTC).strftime("%Y-%m-%dT%H:%M:%SZ")
        found = None
        async for page in self._client.pages(where.comments, since=since):
            for comment in page:
                key, _ = split_marker(comment.get("body") or "")
                if key == send.key and (comment.get("user") or {}).get("login") == login:
                    found = where.sent(comment["id"])
        return found

    async def _react(self, send: Send) -> None:
        name = (send.reaction or "").strip(":")
        content = name if name in _REACTIONS.values() else _REACTIONS.get(emoji_character(name)[:1])
        if content is None:
            raise Permanent(f"GitHub has only these reactions: {', '.join(_REACTIONS.values())}")
        if content == "eyes" and not _ENTRY.fullmatch(send.target_entry_id or ""):
            return  # A review or a plain event cannot take the acknowledging reaction.
        await self._client.write("POST", f"{_entry_path(send)}/reactions", json={"content": content})


def _entry_path(send: Send) -> str:
    entry = _ENTRY.fullmatch(send.target_entry_id or "")
    if not entry:
        raise Permanent("That entry is not an issue, a pull request or a comment")
    return f"/repos/{_Conversation.of(send).repository}/{_COLLECTIONS[entry[1]]}/{entry[2]}"


async def _comment(send: Send) -> dict[str, str]:
    return {"body": await converted(lambda text: marked(text, send.key), send.text)}


def _comment_path(send: Send) -> str:
    if (send.target_entry_id or "").startswith("issue:"):
        raise Permanent("Only a comment can be edited or deleted")
    return _entry_path(send)
