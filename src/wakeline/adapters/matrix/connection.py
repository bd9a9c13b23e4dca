"""Follows the account's rooms by long polling, accepts invitations, and stores how far it has read."""

import asyncio
import json
import time
from collections.abc import AsyncIterator
from contextlib import suppress
from typing import TYPE_CHECKING

import msgspec

from wakeline.adapters.api import SHORTEST_PAUSE_S, Context, Link, Pager, Permanent, Retryable
from wakeline.adapters.matrix.client import Client, Refused, TooMuch, path
from wakeline.adapters.matrix.config import MatrixConfig
from wakeline.adapters.matrix.extra import Extra
from wakeline.adapters.matrix.inbound import Inbound
from wakeline.adapters.matrix.payloads import (
    Event,
    InvitedRoom,
    JoinedRoom,
    Sync,
    SyncedRooms,
    Timeline,
    events_in,
)
from wakeline.adapters.matrix.rooms import Rooms

if TYPE_CHECKING:
    from wakeline.adapters.matrix.device import Device

_POLL_WAIT_S = 25
# This many of the largest events fit in one answer.
_PAGE = 50
_INVITATIONS_KEPT = 200
_JOIN_AGAIN_S = 60
_MOST_BEFORE_JOINING = 500


class _Position(msgspec.Struct):
    user_id: str
    since: str | None = None
    joined: set[str] = set()
    invited: dict[str, str] = {}
    """Each open invitation's sender, by room. The server tells of it only once."""


class Connection:
    def __init__(
        self, config: MatrixConfig, client: Client, rooms: Rooms, extra: Extra, inbound: Inbound, context: Context
    ) -> None:
        self._config = config
        self._client = client
        self._rooms = rooms
        self._extra = extra
        self._inbound = inbound
        self._context = context
        self._join_at: dict[str, float] = {}

    async def listen(self, link: Link) -> None:
        user_id, device = (await self._client.me()).user_id, await self._device()
        saved = msgspec.convert(await self._context.load("position"), _Position | None)
        position = saved if saved and saved.user_id == user_id else _Position(user_id)
        wait_s = 0  # The first answer comes at once, to show that the connection works.
        while True:
            asked_at, sync = time.monotonic(), await self._sync(position.since, wait_s)
            link.alive()
            if device:
                await device.receive(sync)
            await self._take(position, sync.rooms or SyncedRooms(), link)
            if sync.next_batch != position.since:
                position.since = sync.next_batch
                await self._context.save("position", msgspec.to_builtins(position))
            await self._accept_invitations(position, link)
            if wait_s and not (sync.rooms or sync.to_device):
                await asyncio.sleep(asked_at + SHORTEST_PAUSE_S - time.monotonic())
            wait_s = _POLL_WAIT_S

    async def _device(self) -> "Device | None":
        """Without it, the rooms that are not encrypted still work. `check` and each refused send say why."""
        with suppress(Permanent):
            device = (await self._extra.encryption()).device
            await device.publish()
            return device
        return None

    async def _sync(self, since: str | None, wait_s: int) -> Sync:
        async def ask(limit: int) -> Sync:
            nothing = {"not_types": ["*"]}
            room = {"timeline": {"limit": limit}, "state": {"lazy_load_members": True}}
            room |= {"ephemeral": nothing, "account_data": nothing}
            wanted = json.dumps({"room": room, "presence": nothing, "account_data": nothing})
            return await self._client.get(
                path("sync"), Sync, timeout_s=wait_s + 50, since=since, timeout=wait_s * 1000, filter=wanted
            )

        try:
            return await ask(_PAGE if since else 1)
        except TooMuch:
            return await ask(1)

    async def _take(self, position: _Position, rooms: SyncedRooms, link: Link) -> None:
        for room_id in (*rooms.leave, *rooms.invite):
            position.joined.discard(room_id)
            position.invited.pop(room_id, None)
        for room_id, invited in rooms.invite.items():
            self._note_invitation(position, room_id, invited)
        for room_id, room in rooms.join.items():
            # The first sync holds only history.
            if position.since:
                try:
                    await self._read(position, room_id, room, link)
                except Refused as error:
                    if error.code != "M_FORBIDDEN":  # With that code, the agent has since been removed from the room.
                        raise
            position.joined.add(room_id)
            position.invited.pop(room_id, None)

    async def _read(self, position: _Position, room_id: str, room: JoinedRoom, link: Link) -> None:
        timeline = room.timeline or Timeline()
        events = events_in(timeline.events)
        if timeline.limited or (room.state and room.state.events) or any(it.state_key is not None for it in events):
            self._rooms.forget(room_id)
        gap_end = timeline.prev_batch if timeline.limited else None
        if room_id not in position.joined:
            events = await self._since_invitation(position.user_id, room_id, events, gap_end, link)
        elif gap_end:
            async for page in self._pages(room_id, "f", position.since, gap_end, link):
                await self._inbound.ingest(room_id, page)
        await self._inbound.ingest(room_id, events)
        link.alive()

    async def _since_invitation(
        self, user_id: str, room_id: str, events: list[Event], gap_end: str | None, link: Link
    ) -> list[Event]:
        """A new room comes with its history. Only the order of events tells what is new, whatever the clocks say."""

        def last(membership: str) -> int | None:
            return max((at for at, it in enumerate(events) if it.membership_of(user_id) == membership), default=None)

        if gap_end and last("invite") is None:
            async for page in self._pages(room_id, "b", gap_end, None, link):
                events = [*reversed(page), *events]
                if last("invite") is not None or len(events) >= _MOST_BEFORE_JOINING:
                    break
        left_at = max(last("leave") or -1, last("ban") or -1)
        start = next((at for at in (last("invite"), last("join")) if at is not None and at > left_at), left_at)
        return events[start + 1 :]

    async def _pages(
        self, room_id: str, direction: str, start: str | None, end: str | None, link: Link
    ) -> AsyncIterator[list[Event]]:
        pager, where = Pager(), path("rooms", room_id, "messages")
        while True:
            page = await self._client.page(where, dir=direction, from_=start, to=end, limit=_PAGE)
            link.alive()
            yield events_in(page.chunk)
            start = page.end
            if start == end or not await pager.goes_on(start, empty=not page.chunk):
                return

    def _note_invitation(self, position: _Position, room_id: str, room: InvitedRoom) -> None:
        state = events_in(room.invite_state.events if room.invite_state else ())
        # The inviter's server writes the other events, and ours puts the invitation itself last.
        if senders := [it.sender for it in state if it.membership_of(position.user_id) == "invite"]:
            position.invited[room_id] = senders[-1]
        unwanted = [
            it for it, by in position.invited.items() if not self._config.accepts_invitation(by, position.user_id)
        ]
        for oldest in unwanted[:-_INVITATIONS_KEPT]:
            del position.invited[oldest]

    async def _accept_invitations(self, position: _Position, link: Link) -> None:
        for room_id, inviter in list(position.invited.items()):
            is_due = self._join_at.get(room_id, 0) <= time.monotonic()
            if is_due and self._config.accepts_invitation(inviter, position.user_id):
                try:
                    await self._client.prepare("POST", path("rooms", room_id, "join"), object, json={})
                except Retryable as error:
                    self._join_at[room_id] = time.monotonic() + (error.after_s or _JOIN_AGAIN_S)
                except Permanent:
                    del position.invited[room_id]
                link.alive()
