"""Parses the ids of channels, threads and entries into places in GitHub's API."""

import re
from dataclasses import dataclass
from typing import Any, Literal

from wakeline.adapters.api import Channel, Permanent, Send

Kind = Literal["comment", "review_comment", "commit_comment", "discussion_comment"]

_CHANNEL = re.compile(r"([\w-]+/(?!\.\.?[#@])[\w.-]+)(?:#([0-9]+)|@([0-9a-f]{7,64}))", re.ASCII)
_ENTRY = re.compile(r"([a-z_]+):([0-9]+)")
_PARENTS = {"comment": "issues", "review_comment": "pulls", "commit_comment": "commits"}
_COLLECTIONS = {
    "issue": "issues",
    "comment": "issues/comments",
    "review_comment": "pulls/comments",
    "commit_comment": "comments",
}


def split_entry_id(entry_id: str | None) -> tuple[str, int]:
    """`comment:7` gives `("comment", 7)`. An id of another form gives `("", 0)`."""
    entry = _ENTRY.fullmatch(entry_id or "")
    return (entry[1], int(entry[2])) if entry else ("", 0)


def entry_path(repository: str, entry_id: str | None) -> str | None:
    """The REST path of an issue or a comment. Other entries, such as a review or an event, have none."""
    kind, number = split_entry_id(entry_id)
    return f"/repos/{repository}/{_COLLECTIONS[kind]}/{number}" if kind in _COLLECTIONS else None


@dataclass(frozen=True)
class Conversation:
    """The comments on an issue, a commit or a discussion, or one thread of a review or a discussion."""

    repository: str
    subject: str
    """The number of the issue, pull request or discussion, or the commit's SHA."""
    kind: Kind
    """The prefix of its comments' entry ids."""
    root: int | None = None
    """The id of the thread's first comment."""

    @classmethod
    def at(cls, channel_id: str, route: dict[str, Any] | None, thread_id: str | None) -> "Conversation":
        channel = _CHANNEL.fullmatch(channel_id)
        if not channel:
            raise Permanent(
                "A GitHub channel is an issue or pull request, written as owner/repository#number, "
                "or a commit, written as owner/repository@sha"
            )
        repository, number, sha = channel.groups()
        match split_entry_id(thread_id):
            case _ if sha:
                return cls(repository, sha, "commit_comment")
            case "review_comment", root:
                return cls(repository, number, "review_comment", root)
            case "discussion_comment", root:
                return cls(repository, number, "discussion_comment", root)
        # Discussions and issues are numbered in one series, so only the route tells them apart.
        is_discussion = split_entry_id((route or {}).get(Channel.OPENING_ENTRY_ID))[0] == "discussion"
        return cls(repository, number, "discussion_comment" if is_discussion else "comment")

    @classmethod
    def of(cls, send: Send) -> "Conversation":
        return cls.at(send.channel_id, send.route, send.thread_id)

    @property
    def is_discussion(self) -> bool:
        return self.kind == "discussion_comment"

    @property
    def comments_path(self) -> str:
        return f"/repos/{self.repository}/{_PARENTS[self.kind]}/{self.subject}/comments"

    def entry_id(self, comment_id: object) -> str:
        return f"{self.kind}:{comment_id}"
