"""WeCom's long connection for AI bots, as its docs and its SDKs for Python and Node describe it."""

import asyncio
import base64
import hashlib
import itertools
import json
import re
import secrets
from contextlib import suppress

from aiohttp import web
from cryptography.hazmat.primitives.ciphers import Cipher, algorithms, modes

from tests.support import renderers
from wakeline.testing.provider import Delivered, FakeProvider
from wakeline.testing.visibility import Sample

BOT_ID, SECRET, MEMBER, GROUP = "aibWakeBot1", "wecom-long-secret-9Zk", "zhangsan", "wrGroup1"
FAULTS = {"rate_limit": 846607, "permanent": 40008, "bad_credentials": 853000}
INVALID, STALE_REQUEST, STREAM_ENDED, NOT_SUBSCRIBED = 40058, 846605, 846608, 846609
MEDIA = {"url": "https://ww-aibot-img.cos.ap-guangzhou.myqcloud.com/1?sign=a", "aeskey": "a2V5"}
MIXED = [{"msgtype": "text", "text": {"content": "See the chart"}}, {"msgtype": "image", "image": MEDIA}]
CONTENTS = {
    "image": MEDIA,
    "file": MEDIA,
    "video": MEDIA,
    "voice": {"content": "明天 开会"},
    "mixed": {"msg_item": MIXED},
}


class Refused(Exception):
    pass


def require(condition, code=INVALID):
    if not condition:
        raise Refused(code)


class FakeWeCom(FakeProvider):
    adapter_id = "wecom"
    transports = ("socket",)
    names_its_wait = redelivers = False
    invisible = frozenset({"msgtype", "url", "aeskey"})

    def __init__(self, transport=None):
        super().__init__(transport)
        self.socket, self.secret, self.subscriptions, self.pings = None, SECRET, 0, 0
        self.requests = {}
        """The chat of each callback that can be answered. A new connection forgets them."""
        self.commands, self.known_chats, self.blank_streams = [], set(), []
        self.streams, self.cards, self.uploads, self.media, self.files = {}, {}, {}, {}, {}
        self.takes_cards = True
        self.answers = asyncio.Event()
        """While cleared, requests are carried out and their answers wait."""
        self.answers.set()
        self._subscribed = asyncio.Event()
        self._numbers = itertools.count(1)

    def config(self):
        return {"bot_id": BOT_ID, "secret": SECRET, "api_url": self.url.replace("http", "ws")}

    def routes(self):
        return [web.get("/", self._connect), web.get("/files/{name}", self._file)]

    # What people do.

    def message(self, words=None, *, group=False, sender=None, **fields):
        body = {"msgid": f"msg{next(self._numbers)}", "aibotid": BOT_ID, "from": sender or {"userid": MEMBER}}
        body |= {"chattype": "group", "chatid": GROUP} if group else {"chattype": "single"}
        if words:
            body |= {"msgtype": "text", "text": {"content": f"@WakeBot {words}" if group else words}}
        return body | fields

    async def deliver(self, body):
        """Sends one callback once a client has subscribed. Nothing acknowledges it."""
        await asyncio.wait_for(self._subscribed.wait(), 30)
        request_id, chat = secrets.token_urlsafe(16), body.get("chatid") or body["from"]["userid"]
        self.requests[request_id] = {"chat": chat, "is_event": "event" in body}
        self.known_chats.add(chat)
        command = "aibot_event_callback" if "event" in body else "aibot_msg_callback"
        await self.socket.send_json({"cmd": command, "headers": {"req_id": request_id}, "body": body})

    async def say(self, text, **fields):
        message = self.message(text, **fields)
        await self.deliver(message)
        return lambda: self.deliver(message)

    async def forge(self, text):
        raise AssertionError("The long connection has no door")

    def samples(self):
        messages = {kind: {"msgtype": kind, kind: content} for kind, content in CONTENTS.items()}
        question = {"msgtype": "text", "text": {"content": "这是什么"}}
        return [
            *(Sample(kind, message) for kind, message in messages.items()),
            *(Sample(f"quoted {kind}", question | {"quote": message}) for kind, message in messages.items()),
            Sample("unknown", {"msgtype": "location", "location": {"name": "广州"}}, {"location": "type location"}),
        ]

    async def deliver_sample(self, sample):
        await self.deliver(self.message(**sample.payload))

    def encrypted(self, content):
        """Serves a file, and returns its address and key."""
        key, name, missing = secrets.token_bytes(32), secrets.token_hex(8), 32 - len(content) % 32
        encryptor = Cipher(algorithms.AES(key), modes.CBC(key[:16])).encryptor()
        self.files[name] = encryptor.update(content + bytes([missing]) * missing) + encryptor.finalize()
        return {"url": f"{self.url}/files/{name}", "aeskey": base64.b64encode(key).decode().rstrip("=")}

    async def press(self, label, *, nested=True, **fields):
        """Presses a button of the newest card."""
        task_id, card = next(reversed(self.cards.items()))
        [key] = [button["key"] for button in card["button_list"] if button["text"] == label]
        press = {"task_id": task_id, "event_key": key}
        event = {"eventtype": "template_card_event", **({"template_card_event": press} if nested else press)}
        await self.deliver(self.message(msgtype="event", event=event, create_time=1700000000, **fields))

    def forget_subscription(self):
        """The socket stays open."""
        self.socket = None
        self._subscribed.clear()

    async def evict(self):
        """Does what another program's subscription does."""
        socket = self.socket
        self.forget_subscription()
        body = {"msgid": "gone", "aibotid": BOT_ID, "msgtype": "event", "event": {"eventtype": "disconnected_event"}}
        with suppress(ConnectionError):
            await socket.send_json({"cmd": "aibot_event_callback", "headers": {"req_id": "gone"}, "body": body})

    # The connection.

    async def _connect(self, request):
        if not {b"Upgrade", b"Sec-WebSocket-Key"} <= {name for name, _ in request.raw_headers}:
            return web.Response(status=404)
        socket = web.WebSocketResponse()
        await socket.prepare(request)
        try:
            async for data in socket:
                frame = json.loads(data.data)
                answer = {"headers": frame["headers"], "errcode": 0, "errmsg": "ok"}
                try:
                    if body := await self._carry_out(socket, frame):
                        answer["body"] = body
                except Refused as refusal:
                    answer |= {"errcode": refusal.args[0], "errmsg": "refused"}
                except ConnectionAbortedError:
                    self.reset(request)
                    break
                await self.answers.wait()
                with suppress(ConnectionError):
                    await socket.send_json(answer)
        finally:
            if self.socket is socket:
                self.forget_subscription()
        return socket

    async def _carry_out(self, socket, frame):
        command, body = frame["cmd"], frame.get("body")
        self.commands.append(command)
        if command == "aibot_subscribe":
            return await self._subscribe(socket, body)
        require(socket is self.socket, NOT_SUBSCRIBED)
        asked = self.requests.get(frame["headers"]["req_id"])
        match command:
            case "ping":
                self.pings += 1
            case "aibot_respond_msg":
                require(asked and not asked["is_event"], STALE_REQUEST)
                await (self._stream(asked, body["stream"]) if "stream" in body else self._create(asked["chat"], body))
            case "aibot_send_msg":
                is_group = body["chatid"] == GROUP
                require(body["chatid"] in self.known_chats and body.get("chat_type", 0) in (0, 1 + is_group))
                await self._create(body["chatid"], body)
            case "aibot_respond_update_msg":
                require(asked and asked["is_event"], STALE_REQUEST)
                require(body["response_type"] == "update_template_card")
                require((card := self._valid_card(body))["task_id"] in self.cards)
                self.cards[card["task_id"]] = card
            case _:
                return self._upload(command, body)
        return None

    async def _subscribe(self, socket, body):
        require((body["bot_id"], body["secret"]) == (BOT_ID, self.secret), FAULTS["bad_credentials"])
        if self.socket:
            await self.evict()
        self.socket, self.subscriptions = socket, self.subscriptions + 1
        self.requests.clear()
        self._subscribed.set()

    async def _add(self, message):
        if (fault := self.next_fault()) in FAULTS:
            raise Refused(FAULTS[fault])
        await self.accept(message)
        if fault:
            raise ConnectionAbortedError

    async def _create(self, chat, body):
        kind, text = body["msgtype"], ""
        if kind == "markdown":
            text = self._shown(body["markdown"]["content"])
        elif kind == "template_card":
            require(self.takes_cards and (card := self._valid_card(body))["task_id"] not in self.cards)
        else:
            require(self.media.get(body[kind]["media_id"], {}).get("type") == kind)
        await self._add(Delivered(f"sent{next(self._numbers)}", chat, text))
        if kind == "template_card":
            self.cards[card["task_id"]] = card

    async def _stream(self, asked, stream):
        text = self._shown(stream["content"])
        if stream["id"] not in self.streams:
            await self._add(message := Delivered(stream["id"], asked["chat"], text))
            self.streams[stream["id"]] = {"message": message, "asked": asked, "open": True}
        known = self.streams[stream["id"]]
        require(known["open"] and known["asked"] is asked, STREAM_ENDED)
        known["message"].text, known["open"] = text, not stream["finish"]
        if stream["finish"] and not text.strip("\u200b"):
            # WeCom keeps the bubble, with nothing in it to read.
            self.delivered.remove(known["message"])
            self.blank_streams.append(stream["id"])

    @staticmethod
    def _shown(markdown):
        require(0 < len(markdown.encode()) <= 20480)
        assert "<@" not in markdown, "This would mention someone"
        return renderers.with_html(markdown)

    @staticmethod
    def _valid_card(body):
        card = body["template_card"]
        keys = [button["key"] for button in card["button_list"]]
        require(card["card_type"] == "button_interaction" and card["main_title"]["title"])
        require(re.fullmatch(r"[\w@-]{1,128}", card["task_id"], re.ASCII) and 0 < len(set(keys)) == len(keys) <= 6)
        return card

    def _upload(self, command, body):
        if command == "aibot_upload_media_init":
            require(5 <= body["total_size"] <= {"image": 2, "file": 20}[body["type"]] << 20)
            require(body["total_chunks"] <= 100 and len(body["filename"].encode()) <= 256)
            self.uploads[upload_id := f"upload{next(self._numbers)}"] = body | {"chunks": {}}
            return {"upload_id": upload_id}
        upload = self.uploads[body["upload_id"]]
        if command == "aibot_upload_media_chunk":
            require(len(chunk := base64.b64decode(body["base64_data"])) <= 512 << 10)
            upload["chunks"][body["chunk_index"]] = chunk
            return None
        require(command == "aibot_upload_media_finish" and set(upload["chunks"]) == set(range(upload["total_chunks"])))
        content = b"".join(chunk for _, chunk in sorted(upload["chunks"].items()))
        require((len(content), hashlib.md5(content).hexdigest()) == (upload["total_size"], upload["md5"]))
        self.media[media_id := f"media{next(self._numbers)}"] = upload | {"content": content}
        return {"type": upload["type"], "media_id": media_id, "created_at": "1380000000"}

    async def _file(self, request):
        content = self.files.get(request.match_info["name"])
        return web.Response(status=403) if content is None else web.Response(body=content)
