"""The agent's own device: its published keys, and the Olm sessions over which devices share room keys.

Its state is stored under the device's id, so a new access token never meets an earlier device's keys.
"""

import asyncio
import json
import logging
import secrets
from collections.abc import Collection, Sequence
from contextlib import suppress
from typing import Any, NamedTuple

from vodozemac import Account, AnyOlmMessage, Curve25519PublicKey, Session

from wakeline.adapters.api import BadRequest, Context, Permanent, Retryable, msg, parse_json
from wakeline.adapters.matrix.client import Client, Refused, path
from wakeline.adapters.matrix.cross_signing import cross_sign, is_foreign
from wakeline.adapters.matrix.decryption import MEGOLM, PICKLE_KEY, keep_room_key
from wakeline.adapters.matrix.payloads import ENCRYPTED, Event, Json, Keys, Sync, events_in, object_at, text_at
from wakeline.adapters.matrix.signing import from_base64, is_signed, signed, to_base64

log = logging.getLogger(__name__)

_OLM = "m.olm.v1.curve25519-aes-sha2"
_ONE_TIME = "signed_curve25519"
_ONE_TIME_KEYS = 50
_SESSIONS_KEPT = 8
_DEVICES_PER_CALL = 100


class Peer(NamedTuple):
    """Another device, with its two public keys."""

    user_id: str
    device_id: str
    curve25519: str
    ed25519: str


class Device:
    def __init__(self, client: Client, context: Context, user_id: str, device_id: str) -> None:
        self.user_id = user_id
        self.id = device_id
        self._client = client
        self._context = context
        self._name = f"olm {user_id} {device_id}"
        self._lock = asyncio.Lock()
        self._is_published = False

    async def problems(self) -> list[str]:
        published = await self._query([self.user_id])
        if problem := await self._why_unusable(published):
            return [problem]
        if await is_foreign(self._context, self.user_id, published):
            return [
                msg(
                    "Another app has set up this account's encryption, so the agent's device is not verified, and"
                    " some apps will share no keys with it. Use an account that no app has signed in to"
                )
            ]
        return []

    async def publish(self) -> None:
        """Makes the device's keys if it has none. Raises `Permanent` if the server has others for it."""
        async with self._lock:
            if self._is_published:
                return
            published = await self._query([self.user_id])
            if problem := await self._why_unusable(published):
                raise Permanent(problem)
            if not await self._context.load_secret(self._name):
                await self._save(Account())
            account = await self._account()
            keys = self._description(account)
            if not object_at(published.device_keys, self.user_id, self.id, "keys"):
                await self._upload(account, _ONE_TIME_KEYS, fallback=True, device_keys=self._signed(account, keys))
            try:
                await cross_sign(self._client, self._context, keys, published)
            except Refused as error:
                log.warning("The homeserver refused to cross-sign the agent's device: %s", error.code or error.status)
            self._is_published = True

    async def receive(self, sync: Sync) -> None:
        """Keeps the room keys that have come, and replaces the one-time keys that were used."""
        if not self._is_published:
            return
        async with self._lock:
            for event in events_in(sync.to_device.events if sync.to_device else ()):
                if event.type == ENCRYPTED and event.content.get("algorithm") == _OLM:
                    try:
                        await self._take(event)
                    except (ValueError, OverflowError, BadRequest):
                        log.warning("A message to the agent's Matrix device could not be decrypted")
            lacking = _ONE_TIME_KEYS - max(sync.device_one_time_keys_count.get(_ONE_TIME, 0), 0)
            unused = sync.device_unused_fallback_key_types
            fallback = unused is not None and _ONE_TIME not in unused
            if lacking > _ONE_TIME_KEYS // 2 or fallback:
                await self._upload(await self._account(), max(lacking, 0), fallback=fallback)

    async def identity_key(self) -> str:
        return (await self._account()).curve25519_key.to_base64()

    async def peers(self, user_ids: Collection[str]) -> set[Peer]:
        """The users' devices whose keys are signed by the device itself, except this one."""
        found, peers = await self._query(user_ids), set()
        for user_id in user_ids:
            for device_id, keys in found.device_keys.get(user_id, {}).items():
                public = (text_at(keys, "keys", f"{kind}:{device_id}") for kind in ("curve25519", "ed25519"))
                peer = Peer(user_id, device_id, *public)
                is_as_named = (keys.get("user_id"), keys.get("device_id")) == peer[:2] != (self.user_id, self.id)
                if is_as_named and is_signed(keys, user_id, device_id, peer.ed25519):
                    peers.add(peer)
        if found.failures and all(peer.user_id == self.user_id for peer in peers):
            raise Retryable("The recipients' homeservers did not give their keys")
        return peers

    async def share(self, room_key: Json, peers: Sequence[Peer]) -> list[Peer]:
        """Returns the devices that were sent the key. One that has no one-time key left cannot be."""
        reached = []
        for start in range(0, len(peers), _DEVICES_PER_CALL):
            messages: dict[str, Json] = {}
            async with self._lock:
                account = await self._account()
                for peer, session in (await self._sessions_with(account, peers[start:][:_DEVICES_PER_CALL])).items():
                    messages.setdefault(peer.user_id, {})[peer.device_id] = self._seal(account, peer, session, room_key)
                    await self._keep(peer.curve25519, session)
                    reached.append(peer)
            if messages:
                where = path("sendToDevice", ENCRYPTED, secrets.token_hex(12))
                await self._client.prepare("PUT", where, object, json={"messages": messages})
        return reached

    def _seal(self, account: Account, peer: Peer, session: Session, room_key: Json) -> Json:
        clear = {
            "type": "m.room_key",
            "content": room_key,
            "sender": self.user_id,
            "sender_device": self.id,
            "keys": {"ed25519": account.ed25519_key.to_base64()},
            "sender_device_keys": self._signed(account, self._description(account)),
            "recipient": peer.user_id,
            "recipient_keys": {"ed25519": peer.ed25519},
        }
        kind, body = session.encrypt(json.dumps(clear).encode()).to_parts()
        ciphertext = {peer.curve25519: {"type": kind, "body": to_base64(body)}}
        return {"algorithm": _OLM, "sender_key": account.curve25519_key.to_base64(), "ciphertext": ciphertext}

    async def _take(self, event: Event) -> None:
        account, sender_key = await self._account(), text_at(event.content, "sender_key")
        sealed = object_at(event.content, "ciphertext", account.curve25519_key.to_base64())
        message = AnyOlmMessage.from_parts(int(sealed.get("type") == 1), from_base64(text_at(sealed, "body")))
        session, plaintext = self._open(account, sender_key, await self._sessions(sender_key), message)
        clear = parse_json(plaintext)
        claimed = text_at(clear, "sender"), text_at(clear, "recipient"), text_at(clear, "recipient_keys", "ed25519")
        is_for_us = claimed == (event.sender, self.user_id, account.ed25519_key.to_base64())
        # The room key is stored first: once the session has moved on, this message cannot be decrypted again.
        if is_for_us and text_at(clear, "type") == "m.room_key":
            await keep_room_key(self._context, event.sender, object_at(clear, "content"))
        await self._keep(sender_key, session)
        await self._save(account)

    @staticmethod
    def _open(account: Account, sender_key: str, known: list[Session], message: AnyOlmMessage) -> tuple[Session, bytes]:
        first = message.to_pre_key()
        if first and not any(session.session_matches(first) for session in known):
            return account.create_inbound_session(Curve25519PublicKey.from_base64(sender_key), first)
        for session in known:
            with suppress(ValueError):
                return session, session.decrypt(message)
        raise ValueError("No session decrypts it")

    async def _sessions_with(self, account: Account, peers: Sequence[Peer]) -> dict[Peer, Session]:
        sessions = {peer: known[0] for peer in peers if (known := await self._sessions(peer.curve25519))}
        new = [peer for peer in peers if peer not in sessions]
        if not new:
            return sessions
        wanted: dict[str, Json] = {}
        for peer in new:
            wanted.setdefault(peer.user_id, {})[peer.device_id] = _ONE_TIME
        claimed = await self._client.prepare("POST", path("keys", "claim"), Keys, json={"one_time_keys": wanted})
        for peer in new:
            for key in object_at(claimed.one_time_keys, peer.user_id, peer.device_id).values():
                if is_signed(key, peer.user_id, peer.device_id, peer.ed25519):
                    with suppress(ValueError):
                        public = map(Curve25519PublicKey.from_base64, (peer.curve25519, text_at(key, "key")))
                        sessions[peer] = account.create_outbound_session(*public)
        return sessions

    async def _sessions(self, peer_key: str) -> list[Session]:
        """The one that was used last comes first."""
        pickles = await self._context.load_secret(f"{self._name} {peer_key}") or []
        return [Session.from_pickle(pickle, PICKLE_KEY) for pickle in pickles]

    async def _keep(self, peer_key: str, session: Session) -> None:
        others = [it for it in await self._sessions(peer_key) if it.session_id != session.session_id]
        pickles = [it.pickle(PICKLE_KEY) for it in [session, *others][:_SESSIONS_KEPT]]
        await self._context.save_secret(f"{self._name} {peer_key}", pickles)

    async def _upload(self, account: Account, count: int, *, fallback: bool, **body: Json) -> None:
        """The private keys are stored before the public ones leave. Those of a failed upload are sent again."""
        account.generate_one_time_keys(max(count - len(account.one_time_keys), 0))
        untyped: Any = account  # vodozemac's type stubs lack the fallback key.
        if fallback and not untyped.fallback_key:
            untyped.generate_fallback_key()
        await self._save(account)
        for field, keys, marks in (
            ("one_time_keys", account.one_time_keys, {}),
            ("fallback_keys", untyped.fallback_key, {"fallback": True}),
        ):
            body[field] = {
                f"{_ONE_TIME}:{name}": self._signed(account, {"key": key.to_base64(), **marks})
                for name, key in keys.items()
            }
        await self._client.prepare("POST", path("keys", "upload"), object, json=body)
        account.mark_keys_as_published()
        await self._save(account)

    async def _why_unusable(self, published: Keys) -> str | None:
        theirs = object_at(published.device_keys, self.user_id, self.id, "keys")
        is_stored = await self._context.load_secret(self._name)
        if not theirs or (is_stored and theirs == self._description(await self._account())["keys"]):
            return None
        return msg(
            "The token's device has encryption keys that this binding does not hold, so encrypted rooms cannot work."
            " Log in again for a new token, and give it to no other app or binding"
        )

    def _description(self, account: Account) -> Json:
        keys = {"curve25519": account.curve25519_key.to_base64(), "ed25519": account.ed25519_key.to_base64()}
        named = {f"{kind}:{self.id}": key for kind, key in keys.items()}
        return {"user_id": self.user_id, "device_id": self.id, "algorithms": [_OLM, MEGOLM], "keys": named}

    def _signed(self, account: Account, value: Json) -> Json:
        return signed(value, self.user_id, self.id, lambda message: account.sign(message).to_base64())

    async def _query(self, user_ids: Collection[str]) -> Keys:
        body = {"device_keys": {user_id: [] for user_id in user_ids}, "timeout": 10_000}
        return await self._client.prepare("POST", path("keys", "query"), Keys, json=body)

    async def _account(self) -> Account:
        return Account.from_pickle(await self._context.load_secret(self._name), PICKLE_KEY)

    async def _save(self, account: Account) -> None:
        await self._context.save_secret(self._name, account.pickle(PICKLE_KEY))
