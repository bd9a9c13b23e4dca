"""Receives events over Discord's Gateway WebSocket, and resumes or catches up after a disconnect."""

import asyncio
import random
import sys
import time
from contextlib import aclosing, suppress
from dataclasses import dataclass
from typing import Any
from urllib.parse import quote

import aiohttp
import msgspec

from wakeline.adapters.api import (
    BadRequest,
    Context,
    CredentialsRefused,
    Fact,
    Link,
    ProviderError,
    Retryable,
    is_provider_url,
    messages,
    open_socket,
    parse_frame,
)
from wakeline.adapters.discord.client import Client
from wakeline.adapters.discord.config import DiscordConfig
from wakeline.adapters.discord.history import History
from wakeline.adapters.discord.inbound import Inbound
from wakeline.adapters.discord.payloads import Application, Frame, User

ACKNOWLEDGE_SILENTLY = {"type": 6}

_DISPATCH, _HEARTBEAT, _IDENTIFY, _RESUME, _RECONNECT, _INVALID_SESSION, _HELLO = 0, 1, 2, 6, 7, 9, 10
# Servers, their messages and reactions, direct messages and their reactions.
_INTENTS = 1 << 0 | 1 << 9 | 1 << 10 | 1 << 12 | 1 << 13
_CONTENT_INTENT = 1 << 15
# Closing with 1000 or 1001 would end the session.
_CLOSE_RESUMABLY = 4000
_SESSION_LOST = frozenset({4003, 4007, 4009})
_INTENT_DISALLOWED = 4014
_FATAL_CLOSES = {
    4004: "Discord refused `bot_token`",
    4010: "Discord refused the connection's shard (code 4010)",
    4011: "The bot is in so many servers that Discord requires sharding, which Wakeline does not do",
    4012: "Discord no longer accepts this version of its Gateway (code 4012). Upgrade Wakeline",
    4013: "Discord does not know the intents that Wakeline asks for (code 4013). Upgrade Wakeline",
    _INTENT_DISALLOWED: "Discord refused Message Content Intent (code 4014). Check it on the application's Bot page",
}
_SHORTEST_HEARTBEAT_S = 0.05
_DISCORD_EPOCH_MS = 1_420_070_400_000
_MAX_DIRECT_CHANNELS = 100


class _Session(msgspec.Struct):
    id: str
    url: str
    sequence: int = 0
    intents: int = 0


class _Progress(msgspec.Struct):
    """The stored position in the event stream. It is saved only after the events before it are ingested."""

    bot_id: str
    session: _Session | None = None
    latest_message: int = 0
    missed_after: int | None = None
    """The message id after which history still has to be read, or None when caught up."""
    direct_room_ids: list[str] = []
    """Recent direct message channels. They are stored for catching up, since a bot cannot list them."""
    intent_refused: bool = False
    """Whether the last connection ended with a disallowed intent."""


class _StartLimit(msgspec.Struct, frozen=True):
    remaining: int = 1
    reset_after: float = 0


class _Address(msgspec.Struct):
    url: str
    session_start_limit: _StartLimit = _StartLimit()


@dataclass
class Connection:
    config: DiscordConfig
    context: Context
    client: Client
    inbound: Inbound
    link: Link

    async def listen(self) -> None:
        bot = await self.client.read("GET", "/users/@me", User)
        saved = msgspec.convert(await self.context.load("progress"), _Progress | None)
        self._progress = saved if saved and saved.bot_id == bot.id else _Progress(bot.id)
        url, handshake = await self._url_and_handshake()
        connected = False
        try:
            # aiohttp would answer a close with code 1000.
            async with open_socket(self.context.http, url, close_code=_CLOSE_RESUMABLY, autoclose=False) as socket:
                connected = True
                await self._read_frames(socket, handshake)
        except Retryable:
            if not connected and self._progress.session:
                self._progress.session.url = ""  # The next try resumes at the default Gateway address.
                await self._save()
            raise

    async def _url_and_handshake(self) -> tuple[str, dict[str, Any]]:
        """Where to connect, and the frame that resumes or starts a session."""
        application = await self.client.read("GET", "/applications/@me", Application)
        self._intents = _INTENTS | (_CONTENT_INTENT if application.reads_content else 0)
        # A resumed session keeps the intents that it began with.
        if self._progress.session and self._progress.session.intents != self._intents:
            await self._end_session()
        session, token = self._progress.session, self.config.bot_token.get_secret_value()
        address = _Address(session.url) if session and session.url else await self._gateway_address()
        if not is_provider_url("http" + address.url[2:], domains=["discord.gg"], api_url=self.config.api_url):
            await self._end_session()
            raise Retryable("The Gateway's address is not one of Discord's")
        url = f"{address.url.rstrip('/')}/?v=10&encoding=json"
        if session:
            return url, {"op": _RESUME, "d": {"token": token, "session_id": session.id, "seq": session.sequence}}
        if (limit := address.session_start_limit).remaining < 1:
            raise Retryable(
                "The day's sessions are used up; one more would reset the token", after_s=limit.reset_after / 1000
            )
        properties = {"os": sys.platform, "browser": "wakeline", "device": "wakeline"}
        return url, {"op": _IDENTIFY, "d": {"token": token, "intents": self._intents, "properties": properties}}

    async def _gateway_address(self) -> _Address:
        return await self.client.read("GET", "/gateway/bot", _Address)

    async def _read_frames(self, socket: aiohttp.ClientWebSocketResponse, handshake: dict[str, Any]) -> None:
        heartbeats: asyncio.Task[None] | None = None
        self._frame_received, self._busy = True, False
        try:
            async for data in messages(socket, self.link):
                frame = _frame(data)
                if frame.op == _HELLO and not heartbeats:
                    interval_s = max(_SHORTEST_HEARTBEAT_S, frame.d["heartbeat_interval"] / 1000)
                    heartbeats = asyncio.create_task(self._send_heartbeats(socket, interval_s))
                    await socket.send_json(handshake)
                elif frame.op == _HEARTBEAT:
                    await self._send_heartbeat(socket)
                elif frame.op == _RECONNECT:
                    return
                elif frame.op == _INVALID_SESSION:
                    if not frame.d:
                        await self._end_session()
                    raise Retryable("Discord asked for a new session")
                elif frame.op == _DISPATCH:
                    self._busy = True
                    await self._dispatch(frame)
                self._frame_received, self._busy = True, False
        finally:
            if heartbeats:
                heartbeats.cancel()
        raise await self._after_close(socket.close_code)

    async def _after_close(self, code: int | None) -> ProviderError:
        # The intent may just have been switched off, so one more try is made, with the application's flags read anew.
        tries_again = self._progress.intent_refused = code == _INTENT_DISALLOWED and not self._progress.intent_refused
        if code in _SESSION_LOST or code in _FATAL_CLOSES:
            await self._end_session()
        if code is not None and code in _FATAL_CLOSES and not tries_again:
            return CredentialsRefused(_FATAL_CLOSES[code])
        return Retryable(f"The connection to Discord closed (code {code})")

    async def _send_heartbeats(self, socket: aiohttp.ClientWebSocketResponse, interval_s: float) -> None:
        await asyncio.sleep(interval_s * random.random())
        with suppress(aiohttp.ClientError, ConnectionError):
            # A heartbeat's acknowledgement stays unread while an event is being stored, so being busy counts as alive.
            while self._frame_received or self._busy:
                self._frame_received = False
                await self._send_heartbeat(socket)
                await asyncio.sleep(interval_s)
            await socket.close(code=_CLOSE_RESUMABLY)

    async def _send_heartbeat(self, socket: aiohttp.ClientWebSocketResponse) -> None:
        session = self._progress.session
        await socket.send_json({"op": _HEARTBEAT, "d": session.sequence if session else None})

    async def _dispatch(self, frame: Frame) -> None:
        progress = self._progress
        if frame.t == "READY":
            url = frame.d.get("resume_gateway_url", "")
            progress.session = _Session(frame.d["session_id"], url, intents=self._intents)
            progress.intent_refused = False
            progress.missed_after = progress.missed_after or progress.latest_message or None
            progress.latest_message = progress.latest_message or (int(time.time() * 1000) - _DISCORD_EPOCH_MS) << 22
        if not (session := progress.session):
            return
        facts = await self._translate(frame.t or "", frame.d, f"{session.id}:{frame.s}")
        if facts:
            await self._ingest(facts)
        session.sequence = frame.s or session.sequence
        if facts or frame.t in ("READY", "RESUMED"):
            await self._save()
        if facts and frame.t == "INTERACTION_CREATE":
            path = f"/interactions/{frame.d['id']}/{quote(frame.d.get('token', ''), safe='')}/callback"
            with suppress(ProviderError):  # The press is stored already, and Discord refuses a late answer.
                await self.client.request("POST", path, json=ACKNOWLEDGE_SILENTLY, timeout_s=3)
        if progress.missed_after:
            await self._catch_up(progress.missed_after)

    async def _catch_up(self, after: int) -> None:
        async with aclosing(History(self.client, self.link).pages(after, self._progress.direct_room_ids)) as pages:
            async for page in pages:
                if facts := [fact for message in page for fact in await self._translate("MESSAGE_CREATE", message)]:
                    await self._ingest(facts)
        self._progress.missed_after = None
        await self._save()

    async def _translate(self, event: str, payload: Any, delivery_id: str = "") -> list[Fact]:
        return await self.inbound.facts_of(event, payload, bot_id=self._progress.bot_id, delivery_id=delivery_id)

    async def _ingest(self, facts: list[Fact]) -> None:
        await self.context.ingest(facts)
        progress = self._progress
        for fact in facts:
            # History is read channel by channel, so `latest_message` stays put during a catch-up: older messages in
            # other channels may still be unread.
            if fact.kind == "entry" and not progress.missed_after:
                progress.latest_message = max(progress.latest_message, int(fact.entry.id))
            if fact.channel.kind == "im_dm":
                recent = dict.fromkeys([fact.channel.id, *progress.direct_room_ids])
                progress.direct_room_ids = list(recent)[:_MAX_DIRECT_CHANNELS]

    async def _end_session(self) -> None:
        self._progress.session = None
        await self._save()

    async def _save(self) -> None:
        await self.context.save("progress", msgspec.to_builtins(self._progress))


def _frame(data: str | bytes) -> Frame:
    try:
        return msgspec.convert(parse_frame(data), Frame)
    except (BadRequest, msgspec.ValidationError):
        return Frame(op=-1)
