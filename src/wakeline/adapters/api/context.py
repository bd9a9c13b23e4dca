"""The services that the gateway gives an adapter: HTTP, ingestion, stored state and connection liveness."""

import socket
from collections.abc import Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any, NamedTuple, Protocol

from wakeline.adapters.api.outbound import File, Permanent
from wakeline.wire.facts import Fact, Outcome

if TYPE_CHECKING:
    import aiohttp


@dataclass(frozen=True)
class Deferred:
    """An authenticated event that needs a call to the provider before it can become facts."""

    channel_id: str
    """The deferred events of one channel are resolved one at a time, in order."""
    payload: dict[str, Any]
    """JSON for `Adapter.resolve`. Never a secret."""


class EntryRef(NamedTuple):
    """An entry, by the provider's ids."""

    channel_id: str
    entry_id: str


class Context(Protocol):
    """The gateway, as seen by one provider account."""

    @property
    def http(self) -> "aiohttp.ClientSession":
        """The shared client. It reaches only the addresses open to this workspace, keeps no cookies, and stays open."""

    async def connect(self, host: str, port: int) -> socket.socket:
        """A TCP socket, for a protocol other than HTTP. An address that `http` would refuse is a `PermissionError`."""

    def webhook_url(self, kind: str) -> str:
        """The public URL of one of this account's doors."""

    async def ingest(self, facts: Sequence[Fact]) -> list[Outcome]:
        """Stores the facts durably and returns one outcome for each. Acknowledge the provider only afterwards."""

    async def defer(self, events: Sequence[Deferred]) -> None:
        """Stores the events durably, so that the provider may be acknowledged. `Adapter.resolve` then gets each."""

    async def recheck_pull_requests(self, repository: str, refs: Sequence[str]) -> bool:
        """Has the watched pull requests read again whose channel id, head branch, base branch or head commit is in
        `refs`. Returns whether there is one.
        """

    async def load(self, key: str) -> Any:
        """What `save` stored under `key` for this account, on any instance, or None."""

    async def save(self, key: str, value: Any) -> None:
        """Stores a small JSON value durably, such as a polling offset. Never a secret."""

    async def load_secret(self, key: str, *, of: EntryRef | None = None) -> Any:
        """What `save_secret` stored under `key`, or None."""

    async def save_secret(self, key: str, value: Any, *, of: EntryRef | None = None) -> None:
        """Stores a JSON value durably and encrypted. None deletes it.

        With `of`, it belongs to that entry and is erased with it. Save it before the entry is ingested.
        """

    async def report_failure(self, sent: EntryRef, error: Permanent) -> None:
        """Stores the provider's report that a message which it had accepted was not delivered."""

    async def report_expression_error(self, error: str) -> None:
        """Shows the failure of a CEL expression in the config as `filter_error` on the account's bindings."""

    async def stop_draft(self, channel_id: str, thread_id: str | None = None) -> None:
        """Stops the turn whose draft is showing there, when the person has pressed the provider's own Stop button."""

    async def file(self, file_id: str) -> File | None:
        """A file that a `Send` has carried, for as long as the gateway keeps it."""


class Link(Protocol):
    """The handle through which `Adapter.listen` tells the gateway that its provider connection is alive."""

    def alive(self) -> None:
        """Call whenever anything arrives from the provider. After `silence_limit_s` without, the gateway reconnects."""
