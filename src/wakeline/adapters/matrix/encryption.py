"""Encrypts the agent's events with Megolm, and shares each room's key with the devices of its members."""

import asyncio
import json
import time
from collections import defaultdict

import msgspec
from vodozemac import GroupSession

from wakeline.adapters.api import Context, Permanent
from wakeline.adapters.matrix.decryption import MEGOLM, PICKLE_KEY, keep_room_key
from wakeline.adapters.matrix.device import Device, Peer
from wakeline.adapters.matrix.payloads import Json
from wakeline.adapters.matrix.rooms import Rooms

# A room may ask for a new key sooner than this.
_LONGEST_USE = {"rotation_period_ms": 7 * 24 * 3600 * 1000, "rotation_period_msgs": 100}


class _RoomKey(msgspec.Struct):
    pickle: str
    made_at: float
    offered_to: set[Peer]
    """Every device that may hold the key."""
    held_by: set[Peer]


class Encryption:
    def __init__(self, device: Device, rooms: Rooms, context: Context) -> None:
        self.device = device
        self._rooms = rooms
        self._context = context
        self._locks: defaultdict[str, asyncio.Lock] = defaultdict(asyncio.Lock)

    async def encrypt(self, room_id: str, settings: Json, kind: str, content: Json) -> Json:
        """The content of the `m.room.encrypted` event that stands for this one."""
        if settings.get("algorithm") != MEGOLM:
            raise Permanent("The room is encrypted in an unknown way, so nothing is sent there")
        await self.device.publish()
        name = f"room key {self.device.user_id} {self.device.id} {room_id}"
        async with self._locks[room_id]:
            peers = await self.device.peers(await self._rooms.members(room_id))
            key = msgspec.convert(await self._context.load_secret(name), _RoomKey | None)
            # A device that has left must not be able to read on.
            if key is None or key.offered_to - peers or _is_worn_out(key, settings):
                key = _RoomKey(GroupSession().pickle(PICKLE_KEY), time.time(), set(), set())
            session = GroupSession.from_pickle(key.pickle, PICKLE_KEY)
            shared = {"algorithm": MEGOLM, "room_id": room_id, "session_id": session.session_id}
            shared["session_key"] = session.session_key.to_base64()
            if session.message_index == 0:
                await keep_room_key(self._context, self.device.user_id, shared)
            if lacking := peers - key.held_by:
                key.offered_to |= lacking
                await self._context.save_secret(name, msgspec.to_builtins(key))
                key.held_by.update(await self.device.share(shared, sorted(lacking)))
            clear = json.dumps({"type": kind, "content": content, "room_id": room_id}, ensure_ascii=False)
            ciphertext = session.encrypt(clear.encode(errors="replace")).to_base64()
            key.pickle = session.pickle(PICKLE_KEY)
            await self._context.save_secret(name, msgspec.to_builtins(key))
        sender = {"sender_key": await self.device.identity_key(), "device_id": self.device.id}
        relation = {"m.relates_to": content["m.relates_to"]} if "m.relates_to" in content else {}
        return {"algorithm": MEGOLM, "session_id": session.session_id, "ciphertext": ciphertext, **sender, **relation}


def _is_worn_out(key: _RoomKey, settings: Json) -> bool:
    used = {
        "rotation_period_ms": (time.time() - key.made_at) * 1000,
        "rotation_period_msgs": GroupSession.from_pickle(key.pickle, PICKLE_KEY).message_index,
    }
    asked = {name: value for name in used if isinstance(value := settings.get(name), int)}
    return any(used[name] >= min(asked.get(name, longest), longest) for name, longest in _LONGEST_USE.items())
