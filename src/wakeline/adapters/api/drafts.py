"""How an adapter shows a reply while it is written. The gateway paces the calls and decides which one to make."""

from abc import ABC, abstractmethod
from dataclasses import dataclass, field, replace
from datetime import UTC, datetime
from typing import Any, Protocol

from wakeline.adapters.api.outbound import Operation, Permanent, Send, Sent


@dataclass(frozen=True, kw_only=True)
class Draft:
    """One unfinished reply at the provider."""

    key: str
    """24 hexadecimal digits, the same in every call about this draft, on any instance."""
    started_at: datetime
    channel_id: str
    route: dict[str, Any] = field(default_factory=dict)
    thread_id: str | None = None
    reply_to_entry_id: str | None = None
    direct: bool = False
    """Whether the channel is a private chat with one person."""
    recipient_id: str | None = None
    """The author id of the person who is being answered."""
    handle: Any = None
    """What the first `Drafter.show` returned. None in that first call."""
    text: str = ""
    """For `show`: the whole text so far, as Markdown that is never blank, mentions nobody and fits the limit."""
    shown: str | None = None
    """The `text` of the last `show`: empty before the first, and None if unknown, as after a crash.

    An `append_only` drafter's `show` always gets it, and `text` starts with it.
    """
    sequence: int = 1
    """1 in the first call and higher in each later one, also after a crash. It may skip numbers outside `show`."""


class DraftExpired(Permanent):
    """The provider has closed the draft. The gateway clears it, and may start another."""


class DraftStopped(Permanent):
    """The person pressed the provider's own Stop button. The gateway stops the turn and clears the draft."""


class Drafter(ABC):
    """One way to show drafts. It keeps no state: each call may come to another instance. Calls never overlap."""

    interval_s: float = 1
    """The pause between updates in one channel. A draft's first `show` does not wait for it."""
    paced_by_thread: bool = False
    """Each thread has its own `interval_s`, as a channel does."""
    account_interval_s: float = 0
    """The pause between updates across the whole account."""
    start_interval_s: float = 0
    """The average pause between new drafts across the account. Beyond a short burst, a new draft waits."""
    refresh_s: float | None = None
    """For a draft that fades: `show` is repeated this often, even if the text is the same."""
    lifetime_s: float | None = None
    """For a stream that expires: at this age the gateway clears the draft and starts another."""
    append_only: bool = False
    """Each text must extend the last. When the agent rewrites its text, the gateway starts another draft."""
    one_per_channel: bool = False
    """The provider allows one open draft in a channel."""
    finish_notifies: bool = False
    """Whether `finish` notifies the person. If not, the answer replaces an old draft as a new message."""

    @abstractmethod
    async def show(self, draft: Draft) -> Any:
        """Starts the draft if `draft.handle` is None, and otherwise updates it.

        The first call returns the handle: a small JSON value, neither None nor a secret. Later results are ignored.
        """

    @abstractmethod
    async def finish(self, draft: Draft, send: Send) -> Sent | None:
        """Turns the draft into `send`, the reply's first part, which need not extend `draft.shown`.

        It must be safe to repeat. If it returns None or raises `Permanent`, the gateway sends the part as a new message
        and then calls `clear`.
        """

    @abstractmethod
    async def clear(self, draft: Draft) -> None:
        """Removes the draft, whether it is open, expired or stopped. `Permanent` counts as already removed."""

    async def find(self, draft: Draft) -> Any:
        """The handle of a draft whose first `show` had an unknown outcome, or None if there is none to be found."""
        return None


class _Sender(Protocol):
    """The part of an `Adapter` that `MessageDrafter` uses."""

    @property
    def capabilities(self) -> Any: ...

    async def send(self, send: Send) -> Sent: ...

    async def find_sent(self, send: Send) -> Sent | None: ...


class MessageDrafter(Drafter):
    """Shows a draft as an ordinary message: posts it, edits it, and deletes it. The handle is the entry id."""

    def __init__(self, adapter: _Sender, *, interval_s: float = 1, account_interval_s: float = 0) -> None:
        self._adapter = adapter
        self.interval_s = interval_s
        self.account_interval_s = self.start_interval_s = account_interval_s

    async def show(self, draft: Draft) -> str | None:
        if draft.handle is None:
            return (await self._adapter.send(self.first_message(draft))).entry_id
        await self._adapter.send(self._call("edit", draft))
        return None

    async def finish(self, draft: Draft, send: Send) -> Sent | None:
        await self._adapter.send(replace(send, operation="edit", target_entry_id=draft.handle))
        return Sent(draft.handle)

    async def clear(self, draft: Draft) -> None:
        await self._adapter.send(self._call("delete", draft))

    async def find(self, draft: Draft) -> str | None:
        adapter, post = self._adapter, replace(self.first_message(draft), text="…")
        capabilities = adapter.capabilities
        age_s = (datetime.now(UTC) - draft.started_at).total_seconds()
        found = None
        if capabilities.recovery == "read_back":
            found = await adapter.find_sent(post)
        elif capabilities.recovery == "idempotency_key" and age_s < capabilities.idempotency_window_s:
            # The provider answers a repeated key with the first message.
            found = await adapter.send(post)
        return found.entry_id if found else None

    def first_message(self, draft: Draft) -> Send:
        """The send that starts the draft. `find` looks for its key."""
        replies = draft.reply_to_entry_id and "reply" in self._adapter.capabilities.outbound
        return replace(self._call("reply" if replies else "post", draft), key=draft.key, target_entry_id=None)

    @staticmethod
    def _call(operation: Operation, draft: Draft) -> Send:
        return Send(
            operation=operation,
            # Each edit has its own key, or a provider with idempotency keys would take it for a repeat.
            key=f"{draft.key[:16]}{draft.sequence:08x}",
            queued_at=draft.started_at,
            channel_id=draft.channel_id,
            route=draft.route,
            thread_id=draft.thread_id,
            reply_to_entry_id=draft.reply_to_entry_id,
            target_entry_id=draft.handle,
            text=draft.text,
        )
