"""A flaky provider with two faces: a webhook receiver, which has idempotency keys, and Telegram, which has none."""

import asyncio
import itertools
import random
import time
from collections import defaultdict, deque
from collections.abc import Callable
from contextlib import suppress
from functools import partial
from typing import Any, Self

from aiohttp import web

from chaos.history import History, Message, Post, Preview, is_draft, run_in

_REFUSES = 0.005
# The shares of tries that are turned away, and that are taken with the answer lost in one of three ways.
_MISHAPS = {"busy": 0.02, "reset": 0.01, "error": 0.01, "silence": 0.002}
_CHAT_IDS_FROM = 1000
_MENTION = "@agent_bot"


class _Bot:
    def __init__(self) -> None:
        self.unconfirmed: deque[tuple[int, Message]] = deque()
        self.update_ids = itertools.count(1)
        self.stirred = asyncio.Event()


class Provider:
    def __init__(self, history: History, chance: random.Random) -> None:
        self.down = False
        self._history, self._chance = history, chance
        self._bots: dict[str, _Bot] = defaultdict(_Bot)
        # Clear of the ids of incoming messages.
        self._message_ids = itertools.count(10**9)
        self._previews: dict[int, Preview] = {}

    async def __aenter__(self) -> Self:
        app = web.Application()
        app.add_routes(
            [web.post("/{workspace}/replies", self._webhook), web.post("/{workspace}/{bot}/{method}", self._telegram)]
        )
        self._runner = web.AppRunner(app, access_log=None, handler_cancellation=True, shutdown_timeout=0.1)
        await self._runner.setup()
        await web.TCPSite(self._runner, "127.0.0.1", 0, backlog=4096).start()
        self.url = f"http://127.0.0.1:{self._runner.addresses[0][1]}"
        return self

    async def __aexit__(self, *_: object) -> None:
        await self._runner.cleanup()

    @property
    def unconfirmed(self) -> int:
        return sum(len(bot.unconfirmed) for bot in self._bots.values())

    def queue_update(self, message: Message) -> None:
        """It counts as acknowledged once a poll's offset has passed it."""
        bot = self._bots[message.name.workspace]
        bot.unconfirmed.append((next(bot.update_ids), message))
        bot.stirred.set()

    async def _webhook(self, request: web.Request) -> web.Response:
        data = (await request.json())["data"]
        post = Post(request.match_info["workspace"], data["thread_id"], data["text"], request.headers["webhook-id"])
        return await self._take(request, post.text, partial(self._history.posts.append, post), web.Response)

    async def _telegram(self, request: web.Request) -> web.Response:
        workspace, fields = request.match_info["workspace"], await request.json()
        match request.match_info["method"]:
            case "sendMessage":
                post = Post(workspace, f"chat{abs(int(fields['chat_id'])) - _CHAT_IDS_FROM}", fields["text"], None)
                return await self._post(request, post)
            case "editMessageText" | "deleteMessage" if fields["message_id"] in self._previews:
                return await self._change(request, self._previews[fields["message_id"]], fields.get("text"))
            case _ if self.down:
                return web.Response(status=503)
            case "getMe":
                return _ok({"id": 1, "is_bot": True, "first_name": "Agent", "username": "agent_bot"})
            case "getUpdates":
                return _ok(await self._updates(self._bots[workspace], fields.get("offset", 0), fields["timeout"]))
            case _:
                return _ok(True)

    async def _post(self, request: web.Request, post: Post) -> web.Response:
        preview = Preview(next(self._message_ids), post.workspace, post.conversation, time.monotonic(), [post.text])

        def keep() -> None:
            if is_draft(post.text):
                self._previews[preview.id] = preview
                self._history.previews.append(preview)
            else:
                self._history.posts.append(post)

        def answer() -> web.Response:
            preview.id_told = True
            return _ok({"message_id": preview.id})

        return await self._take(request, post.text, keep, answer)

    async def _change(self, request: web.Request, preview: Preview, text: str | None) -> web.Response:
        """Edits a message that began as a draft, or with no text deletes it."""
        preview.id_used = True
        if preview.deleted:
            gone = f"Bad Request: message to {'edit' if text else 'delete'} not found"
            return web.json_response({"ok": False, "description": gone}, status=400)

        def keep() -> None:
            preview.deleted = text is None
            if text:
                preview.texts.append(text)
            if text and not is_draft(text):
                # A repeated edit shows nothing twice, so the message's id serves as its key.
                self._history.posts.append(Post(preview.workspace, preview.conversation, text, str(preview.id)))

        return await self._take(request, text or "", keep, lambda: _ok({"message_id": preview.id} if text else True))

    async def _updates(self, bot: _Bot, offset: int, wait_s: float) -> list[dict[str, Any]]:
        while bot.unconfirmed and bot.unconfirmed[0][0] < offset:
            bot.unconfirmed.popleft()[1].acknowledged = True
        if not bot.unconfirmed:
            bot.stirred.clear()
            with suppress(TimeoutError):
                await asyncio.wait_for(bot.stirred.wait(), wait_s)
        return [_update(*waiting) for waiting in itertools.islice(bot.unconfirmed, 100)]

    async def _take(
        self, request: web.Request, text: str, keep: Callable[[], None], success: Callable[[], web.Response]
    ) -> web.Response:
        run_id = run_in(text)
        if run_id and random.Random(run_id).random() < _REFUSES:
            self._history.refused.add(run_id)
            return web.json_response({"ok": False, "description": "Refused"}, status=400)
        [mishap] = self._chance.choices([*_MISHAPS, None], [*_MISHAPS.values(), 1 - sum(_MISHAPS.values())])
        if self.down or mishap == "busy":
            return web.Response(status=503 if self.down else 429, headers={"Retry-After": "1"})
        keep()
        if mishap == "silence":
            await asyncio.Future()
        if mishap == "reset" and request.transport:
            request.transport.abort()
        return web.Response(status=500) if mishap else success()


def _ok(result: object) -> web.Response:
    return web.json_response({"ok": True, "result": result})


def _update(update_id: int, message: Message) -> dict[str, Any]:
    message.deliveries += 1
    person = {"id": _CHAT_IDS_FROM + int(message.name.conversation.removeprefix("chat")), "first_name": "Sam"}
    content = {"message_id": message.name.number, "date": int(time.time()), "text": str(message.name)}
    chat = person | {"type": "private"}
    # Every other chat is a group, where a draft is a message that is edited.
    if person["id"] % 2:
        chat = {"id": -person["id"], "type": "supergroup", "title": "Group"}
        mention = {"type": "mention", "offset": 0, "length": len(_MENTION)}
        content |= {"text": f"{_MENTION} {message.name}", "entities": [mention]}
    return {"update_id": update_id, "message": content | {"from": person, "chat": chat}}
