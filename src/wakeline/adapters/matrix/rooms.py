"""What the adapter knows of each room: its members, who can read it, and whether it is encrypted."""

import asyncio
from dataclasses import dataclass

from cachetools import LRUCache

from wakeline.adapters.api import Channel, Context
from wakeline.adapters.matrix.client import Client, Refused, TooMuch, path
from wakeline.adapters.matrix.payloads import Json, Members, object_at, text_at

_ROOMS_CACHED = 200


@dataclass(frozen=True)
class Room:
    channel: Channel
    names: dict[str, str]
    """Each member's display name."""


class Rooms:
    def __init__(self, client: Client, context: Context) -> None:
        self._client = client
        self._context = context
        self._known: LRUCache[str, Room] = LRUCache(_ROOMS_CACHED)

    def forget(self, room_id: str) -> None:
        self._known.pop(room_id, None)

    async def get(self, room_id: str) -> Room:
        if (room := self._known.get(room_id)) is None:
            room = self._known[room_id] = await self._fetch(room_id)
        return room

    async def members(self, room_id: str) -> dict[str, Json]:
        return (await self._client.get(path("rooms", room_id, "joined_members"), Members)).joined

    async def encryption(self, room_id: str) -> Json | None:
        """The room's settings for it. A room may turn it on at any time, but can never turn it off."""
        settings: Json | None = await self._context.load(f"encryption:{room_id}")
        if settings is None and (settings := await self.state(room_id, "m.room.encryption")) is not None:
            await self._context.save(f"encryption:{room_id}", settings)
        return settings

    async def state(self, room_id: str, kind: str) -> Json | None:
        try:
            return object_at(await self._client.get(path("rooms", room_id, "state", kind, ""), object))
        except Refused as error:
            if error.code == "M_NOT_FOUND":
                return None
            raise

    async def _fetch(self, room_id: str) -> Room:
        try:
            members = await self.members(room_id)
        except TooMuch:
            members = {}
        kinds = ("name", "topic", "join_rules", "history_visibility")
        name, topic, rules, history = await asyncio.gather(*(self.state(room_id, f"m.room.{it}") for it in kinds))
        public = text_at(rules, "join_rule") == "public" or text_at(history, "history_visibility") == "world_readable"
        direct = len(members) == 2 and not public
        names = {user_id: text_at(profile, "display_name") for user_id, profile in members.items()}
        other = min(members.keys() - {(await self._client.me()).user_id}) if direct else None
        channel = Channel(
            id=room_id,
            kind="im_dm" if direct else "im_group",
            reply_mode="channel" if direct else "entry",
            name=text_at(name, "name") or other,
            topic=text_at(topic, "topic") or None,
            public=public,
        )
        return Room(channel, names)
