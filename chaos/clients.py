"""The load: people and systems that send messages, an application that publishes, and readers of streams."""

import asyncio
import itertools
import json
import random
from collections.abc import AsyncIterator, Awaitable, Callable
from contextlib import suppress
from dataclasses import dataclass
from typing import Any

import aiohttp

from chaos.history import STRANGER, Change, Frame, History, Message, Name, Reading
from chaos.provider import Provider
from tests.support.api import Api, message

UNREACHABLE = (aiohttp.ClientError, OSError)
ROUTES = ("door", "fact", "chat")
"""A webhook's door, the facts route, and Telegram's polling."""

_PATIENCE = aiohttp.ClientTimeout(total=5)
_SENT_TWICE_AT_ONCE = _SENT_AGAIN_LATER = 0.05
_BURST = 5


@dataclass
class Workspace:
    name: str
    admin: Api
    door: str
    secret: str


def change_body(name: str) -> dict[str, str]:
    return {"projectUuid": "project", "entityType": "task", "entityUuid": name, "action": "updated"}


async def stream_fields(response: aiohttp.ClientResponse) -> AsyncIterator[dict[str, str]]:
    """Whole frames only: what a cut leaves unfinished is dropped, as a browser drops it."""
    unfinished = b""
    async for chunk in response.content.iter_any():
        *blocks, unfinished = (unfinished + chunk).split(b"\n\n")
        for block in blocks:
            yield dict(line.partition(": ")[::2] for line in block.decode().split("\n"))


class Sender:
    """Sends at a random pace for as long as the run is `going`, and repeats a message until it is answered."""

    def __init__(self, history: History, going: Callable[[], bool]) -> None:
        self._history, self._going = history, going

    async def _paced(self, gap_s: float, chance: random.Random) -> AsyncIterator[int]:
        for number in itertools.count(1):
            await asyncio.sleep(chance.uniform(0, 2 * gap_s))
            if not self._going():
                return
            yield number

    async def _until_answered(self, sent: Message, sender: Api, path: str, body: Any, expected: int) -> None:
        for tries in itertools.count():
            sent.deliveries += 1
            if await self._try(sender, path, body, expected):
                sent.acknowledged = True
                return
            await asyncio.sleep(min(0.1 * 2 ** min(tries, 5), 2))

    async def _try(self, sender: Api, path: str, body: Any, expected: int = 200) -> bool:
        with suppress(*UNREACHABLE):
            return self._is(expected, (await sender.call("POST", path, body, timeout=_PATIENCE)).status, path)
        return False

    def _is(self, expected: int, status: int, what: str) -> bool:
        if status not in (expected, 503):
            self._history.surprises.append(f"{what} answered {status}")
        return status == expected


class Clients(Sender):
    """Those of one workspace. Every workspace uses the same ids, so a key that lacks the workspace would collide."""

    def __init__(self, workspace: Workspace, provider: Provider, history: History, going: Callable[[], bool]) -> None:
        super().__init__(history, going)
        self._workspace, self._provider = workspace, provider
        self._bursts = itertools.count(1)
        self.sent = 0
        """Distinct messages that should wake the agent."""

    async def converse(self, route: str, place: int, gap_s: float, chance: random.Random) -> None:
        """Sends a message only when the one before is acknowledged or queued, so that they have an order."""
        deliver = {"door": self._through_door, "fact": self._as_fact, "chat": self._by_polling}[route]
        sent: list[Message] = []
        async for number in self._paced(gap_s, chance):
            new = self._new_message(f"{route}{place}", number)
            sent.append(new)
            self.sent += 1
            await asyncio.gather(*(deliver(new) for _ in range(1 + (chance.random() < _SENT_TWICE_AT_ONCE))))
            if chance.random() < _SENT_AGAIN_LATER:
                await deliver(chance.choice(sent))

    async def be_a_stranger(self, gap_s: float, chance: random.Random) -> None:
        """Knocks at the door with the wrong secret, and writes into a busy thread as someone nobody vouches for."""
        async for number in self._paced(gap_s, chance):
            new = self._new_message(STRANGER, number)
            if number % 2:
                await self._through_door(new, secret="wrong", expected=401)
            else:
                await self._as_fact(new, thread="fact0", author={"id": f"stranger{number % 50}", "trusted": False})

    async def publish(self, gap_s: float, chance: random.Random) -> None:
        """In bursts, whose events get consecutive ids: a replay that is off by one then skips or repeats one."""
        async for _ in self._paced(gap_s, chance):
            await self.publish_burst(_BURST)

    async def publish_burst(self, size: int = 1) -> bool:
        """Publishing has no key, so one that fails is not sent again: it may or may not be in the log."""
        workspace, burst = self._workspace, next(self._bursts)
        changes = [Change(workspace.name, f"{workspace.name}.{burst}.{place}", burst) for place in range(size)]
        self._history.changes += changes
        sending = (self._try(workspace.admin, "/api/events", change_body(change.name)) for change in changes)
        for change, acknowledged in zip(changes, await asyncio.gather(*sending), strict=True):
            change.acknowledged = acknowledged
        return all(change.acknowledged for change in changes)

    async def read(self, reading: Reading, silence_s: float, hangs_up: Callable[[], bool]) -> None:
        """Follows the stream from the start of the log until cancelled. `hangs_up` is asked after each event."""
        admin, cursor = self._workspace.admin, "0"
        url, timeout = f"{admin.url}/api/events", aiohttp.ClientTimeout(sock_read=silence_s)
        while True:
            headers = {"Authorization": f"Bearer {admin.key}", "Last-Event-ID": cursor}
            with suppress(*UNREACHABLE):
                async with admin.http.get(url, headers=headers, timeout=timeout) as response:
                    reading.connections += self._is(200, response.status, "a stream")
                    async for fields in stream_fields(response):
                        cursor = fields.get("id", cursor)
                        if "data" in fields:
                            is_reset = fields.get("event") == "reset"
                            name = None if is_reset else json.loads(fields["data"])["entityUuid"]
                            reading.frames.append(Frame(int(cursor), name))
                            if hangs_up():
                                break
            await asyncio.sleep(0.1)

    def _new_message(self, conversation: str, number: int) -> Message:
        self._history.messages.append(new := Message(Name(self._workspace.name, conversation, number)))
        return new

    async def _by_polling(self, sent: Message) -> None:
        self._provider.queue_update(sent)

    def _through_door(self, sent: Message, secret: str | None = None, expected: int = 200) -> Awaitable[None]:
        body = {"id": _native_id(sent), "thread": sent.name.conversation, "text": str(sent.name)}
        sender = self._workspace.admin.with_key(secret or self._workspace.secret)
        return self._until_answered(sent, sender, self._workspace.door, body, expected)

    def _as_fact(self, sent: Message, thread: str | None = None, author: dict | None = None) -> Awaitable[None]:
        native_id = _native_id(sent)
        # Some copies come under a new event id, as Slack's and Lark's do.
        event_id = f"{native_id}/{sent.deliveries // 2}"
        thread = thread or sent.name.conversation
        fact = message(str(sent.name), id=native_id, event_id=event_id, thread_id=thread, author=author)
        return self._until_answered(sent, self._workspace.admin, "/api/v1/agents/agent/signals/hook", fact, 200)


def _native_id(sent: Message) -> str:
    return f"{sent.name.conversation}.{sent.name.number}"
