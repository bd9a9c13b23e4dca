"""The events that woke the agent, as the types that a handler receives."""

from pathlib import Path
from typing import Any

import msgspec
from msgspec import Struct, field


class Author(Struct):
    id: str = ""
    name: str | None = None
    bot: bool = False
    trusted: bool = False


class Attachment(Struct):
    name: str
    path: str
    """The path at which the gateway serves the file."""
    content_type: str | None = None
    size: int | None = None


class Entry(Struct):
    id: str
    uuid: str | None = None
    thread_id: str | None = None
    reply_to_id: str | None = None
    text: str | None = None
    """The sender's own words."""
    content: list[dict[str, Any]] = field(default_factory=list)
    """The message's forwards, quotations, tables and other parts, each with a `type`."""
    full_text: str | None = None
    """`text`, followed by each part of `content` under a label."""
    refers_to: "list[Entry]" = field(default_factory=list)
    """The message replied to, and the thread's first. Check `author.trusted`: anyone may have written them."""
    event: str | None = None
    data: Any = None
    author: Author | None = None
    attachments: list[Attachment] = field(default_factory=list)
    """The message's own files, then those of `refers_to`."""


class LocalFile(Struct):
    """An attachment on this machine. It is removed when the turn ends."""

    name: str
    """The file name that the sender gave, which is not safe to use as a path."""
    path: Path
    content_type: str | None = None


class Event(Struct):
    """A CloudEvent. `type` is one of the constants in `wakeline.wire.daemon`."""

    type: str
    id: str = ""
    source: str = ""
    time: str | None = None
    data: dict[str, Any] = field(default_factory=dict)

    @property
    def entry(self) -> Entry | None:
        """The message, if the event is about one."""
        return msgspec.convert(self.data.get("entry"), Entry | None)

    @property
    def text(self) -> str:
        """The words of the message, the notification, the schedule, the answer or the callback's body."""
        data = self.data
        candidates = (
            data.get("action", {}).get("value") if isinstance(data.get("action"), dict) else None,
            (data.get("entry") or {}).get("full_text"),
            (data.get("entry") or {}).get("text"),
            (data.get("notification") or data).get("message"),
            data.get("prompt"),
            data.get("body"),
        )
        return next((text for text in candidates if text and isinstance(text, str)), "")
