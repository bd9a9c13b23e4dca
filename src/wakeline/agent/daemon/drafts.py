"""Sends the text of replies to the gateway while they are written."""

import asyncio
import contextlib
import time
from collections.abc import Callable, Iterator
from dataclasses import dataclass

from wakeline.agent.client import Client, GatewayError
from wakeline.agent.daemon import protocol
from wakeline.common.logs import log
from wakeline.wire.daemon import DRAFT_INTERVAL_S, MAX_DRAFT_LENGTH, MAX_DRAFT_UPDATES, DraftUpdate

# Each update carries the whole text, so a long draft is sent less often, and so is each of many drafts.
_CHARACTERS_PER_S_OF_ONE_DRAFT = 16_000
_UPDATES_PER_S = 400
# With the pause between requests, this also bounds the characters that one daemon sends in a second.
_CHARACTERS_PER_REQUEST = 100_000
# The gateway hides the first few characters if they could be markup or the start of NO_REPLY.
_FIRST_WORDS_LENGTH = 16
_PAUSE_AFTER_FAILURE_S = 1


@dataclass(eq=False)
class _Draft:
    turn_uuid: str
    admission_uuid: str
    text: str = ""
    sequence: int = 0
    sent_text: str | None = ""
    """What the gateway holds. None if that is unknown."""
    sent_at: float = 0

    def is_due(self, now: float, drafts_open: int) -> bool:
        if self.text == self.sent_text:
            return False
        if not self.text or len(self.sent_text or "") < _FIRST_WORDS_LENGTH:
            return True
        return now - self.sent_at >= max(len(self.text) / _CHARACTERS_PER_S_OF_ONE_DRAFT, drafts_open / _UPDATES_PER_S)

    def next_update(self, now: float) -> DraftUpdate:
        self.sequence += 1
        self.sent_text, self.sent_at = self.text, now
        return DraftUpdate(
            turn_uuid=self.turn_uuid, admission_uuid=self.admission_uuid, sequence=self.sequence, text=self.text
        )


class DraftSender:
    """Keeps one request in flight for all of a daemon's turns, with only the newest text of each."""

    def __init__(self, client: Client) -> None:
        self._client = client
        self._open: dict[str, _Draft] = {}
        """By admission uuid."""
        self._sending: asyncio.Task[None] | None = None

    @contextlib.contextmanager
    def drafting(self, turn_uuid: str, admission_uuid: str) -> Iterator[Callable[[str], None]]:
        """Yields a function that takes the newest text, from any thread. It does nothing once the block has ended."""
        loop = asyncio.get_running_loop()
        draft = self._open[admission_uuid] = _Draft(turn_uuid, admission_uuid)

        def write(text: str) -> None:
            if admission_uuid in self._open:
                draft.text = text[:MAX_DRAFT_LENGTH]
                if not self._sending:
                    with contextlib.suppress(RuntimeError):  # A handler's thread can outlive the event loop.
                        loop.call_soon_threadsafe(self._start_sending)

        try:
            yield write
        finally:
            self._open.pop(admission_uuid, None)
            if self._sending and not self._open:
                self._sending.cancel()
                self._sending = None

    def _has_unsent(self) -> bool:
        return any(draft.text != draft.sent_text for draft in self._open.values())

    def _start_sending(self) -> None:
        if not self._sending and self._has_unsent():
            self._sending = asyncio.create_task(self._send_changes())

    async def _send_changes(self) -> None:
        while self._has_unsent():
            if updates := self._due_updates():
                await self._send(updates)
            await asyncio.sleep(DRAFT_INTERVAL_S)
        self._sending = None
        self._start_sending()  # Another thread may have written since the loop's last check.

    def _due_updates(self) -> list[DraftUpdate]:
        now, updates, room = time.monotonic(), [], _CHARACTERS_PER_REQUEST
        due = [draft for draft in self._open.values() if draft.is_due(now, len(self._open))]
        for draft in sorted(due, key=lambda draft: draft.sent_at)[:MAX_DRAFT_UPDATES]:
            if (room := room - len(draft.text)) < 0:
                break
            updates.append(draft.next_update(now))
        return updates

    async def _send(self, updates: list[DraftUpdate]) -> None:
        try:
            for admission_uuid in await protocol.send_drafts(self._client, updates):
                self._open.pop(admission_uuid, None)
        except GatewayError as error:
            log.debug("drafts not sent", error=error.message)
            for update in updates:
                if draft := self._open.get(update.admission_uuid):
                    draft.sent_text = None
            await asyncio.sleep(_PAUSE_AFTER_FAILURE_S)
