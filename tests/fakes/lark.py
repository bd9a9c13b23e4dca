"""Lark's Open Platform, with its long connection and webhook, and the people who use it."""

import base64
import json
import re
import secrets
import time
from collections import Counter
from contextlib import suppress
from functools import partial
from hashlib import sha256

from aiohttp import WSMsgType, web
from cryptography.hazmat.primitives.ciphers import Cipher, algorithms, modes

from tests.fakes import lark_samples
from tests.fakes.lark_cards import FLATTENED_V2, CardKit, shown
from wakeline.adapters.lark.frames import Frame, headers_of
from wakeline.testing.provider import Delivered, FakeProvider
from wakeline.testing.visibility import Sample

APP_ID, SECRET = "cli_fake", "made-up-lark-secret"
ENCRYPT_KEY, VERIFICATION_TOKEN = "made-up-encrypt-key", "made-up-verification-token"
TENANT, BOT, MEMBER = "our-tenant", "ou_bot", "ou_member"
DIRECT, GROUP = "oc_direct", "oc_group"
BOT_MENTION = {"key": "@_user_1", "id": {"open_id": BOT}, "name": "Wake Bot"}

_SERVICE_ID = 33554678
_REACTIONS = {"GLANCE", "THUMBSUP", "DONE", "HEART", "OnIt"}


def success(**data):
    return web.json_response({"code": 0, "msg": "success", "data": data})


def refusal(code, status=400, **headers):
    return web.json_response({"code": code, "msg": "refused"}, status=status, headers=headers)


def seal(payload, key=ENCRYPT_KEY):
    """The body and headers of an encrypted, signed request."""
    plain, vector = json.dumps(payload).encode(), secrets.token_bytes(16)
    gap = 16 - len(plain) % 16
    encryptor = Cipher(algorithms.AES(sha256(key.encode()).digest()), modes.CBC(vector)).encryptor()
    sealed = vector + encryptor.update(plain + bytes([gap]) * gap) + encryptor.finalize()
    body = json.dumps({"encrypt": base64.b64encode(sealed).decode()})
    timestamp, nonce = str(int(time.time())), secrets.token_hex(4)
    signature = sha256((timestamp + nonce + key + body).encode()).hexdigest()
    return body, {"X-Lark-Request-Timestamp": timestamp, "X-Lark-Request-Nonce": nonce, "X-Lark-Signature": signature}


def _flattened(kind, content):
    return json.dumps(FLATTENED_V2) if kind == "interactive" and '"schema"' in content else content


class FakeLark(FakeProvider):
    adapter_id = "lark"
    transports = ("socket", "webhook")
    invisible = lark_samples.INVISIBLE

    def __init__(self, transport=None):
        super().__init__(transport)
        self.tenant_key = TENANT
        self.errors = {}
        """The code and status with which each named handler answers instead."""
        self.calls = Counter()
        self.messages, self.uploads, self.tokens, self.reactions = {}, {}, set(), []
        self.cards = CardKit()
        self.forwarded = {}
        """The messages inside each merged forward, at any depth."""
        self.has_threads = True
        self.dissolved = set()
        self.socket = None
        self.unacknowledged, self.acknowledgements = {}, []
        self._by_uuid, self._tickets = {}, set()
        self._refuse_login = False

    def config(self):
        config = {"app_id": APP_ID, "app_secret": SECRET, "domain": "lark", "api_url": self.url}
        if self.transport == "webhook":
            config |= {"transport": "webhook", "encrypt_key": ENCRYPT_KEY, "verification_token": VERIFICATION_TOKEN}
        return config

    def routes(self):
        table = [
            ("GET", "bot/v3/info", self._bot),
            ("GET", "tenant/v2/tenant/query", self._tenant),
            ("GET", "contact/v3/users/{user}", self._user),
            ("GET", "im/v1/chats", self._chats),
            ("GET", "im/v1/chats/{chat}", self._chat),
            ("POST", "cardkit/v1/cards", self._create_card),
            ("PUT", "cardkit/v1/cards/{card}", self._update_card),
            ("PATCH", "cardkit/v1/cards/{card}/settings", self._update_card),
            ("PUT", "cardkit/v1/cards/{card}/elements/{element}/content", self._update_card),
            ("GET", "im/v1/messages", self._history),
            ("POST", "im/v1/messages", self._create),
            ("POST", "im/v1/messages/{id}/reply", self._create),
            ("GET", "im/v1/messages/{id}", self._get),
            ("PATCH", "im/v1/messages/{id}", self._patch),
            ("DELETE", "im/v1/messages/{id}", self._delete),
            ("POST", "im/v1/messages/{id}/reactions", self._react),
            ("GET", "im/v1/messages/{id}/resources/{key}", self._resource),
            ("POST", "im/v1/{kind:file|image}s", self._upload),
        ]
        return [
            web.post("/open-apis/auth/v3/tenant_access_token/internal", self._login),
            web.post("/callback/ws/endpoint", self._endpoint),
            web.get("/ws/v2", self._connect),
            *(
                web.route(method, f"/open-apis/{path}", partial(self._guard, handler))
                for method, path, handler in table
            ),
        ]

    async def _guard(self, handler, request):
        name = handler.__name__.strip("_")
        self.calls[name] += 1
        if request.headers.get("Authorization", "").removeprefix("Bearer ") not in self.tokens:
            return refusal(99991663)
        if name in self.errors:
            return refusal(*self.errors[name])
        if message_id := request.match_info.get("id"):
            if message_id not in self.messages:
                return refusal(230001)
            if self.messages[message_id]["deleted"]:
                return refusal(230011)
        if request.content_type == "application/json" and len(await request.read()) > 30_000:
            return refusal(230025)
        return await handler(request)

    async def _login(self, request):
        refuse, self._refuse_login = self._refuse_login, False
        if refuse or await request.json() != {"app_id": APP_ID, "app_secret": SECRET}:
            return refusal(10014, 200)
        self.tokens.add(token := f"t-{secrets.token_hex(12)}")
        return web.json_response({"code": 0, "msg": "ok", "tenant_access_token": token, "expire": 7200})

    async def _bot(self, request):
        return web.json_response({"code": 0, "msg": "ok", "bot": {"open_id": BOT, "app_name": "Wake Bot"}})

    async def _tenant(self, request):
        return success(tenant={"name": "Ours", "tenant_key": self.tenant_key})

    async def _user(self, request):
        member = {"name": "Mem Ber", "time_zone": "Asia/Shanghai"}
        return success(user=member) if request.match_info["user"] == MEMBER else refusal(41050)

    async def _chat(self, request):
        return success(name="Group") if request.match_info["chat"] == GROUP else refusal(232011)

    async def _create_card(self, request):
        code, card_id = self.cards.create(await request.json())
        return refusal(code) if code else success(card_id=card_id)

    async def _update_card(self, request):
        if (entity := self.cards.get(request.match_info["card"])) is None:
            return refusal(200740)
        if code := self.cards.update(entity, await request.json(), request.match_info.get("element")):
            return refusal(code)
        if entity.message_id and not self.messages[entity.message_id]["deleted"]:
            self._rewrite(entity.message_id, json.dumps(entity.card))
        return success()

    def _rewrite(self, message_id, content):
        self.messages[message_id]["body"]["content"] = content
        next(each for each in self.delivered if each.id == message_id).text = shown(json.loads(content))

    def _as_asked(self, request, messages):
        as_written = request.query.get("card_msg_content_type") == "user_card_content"
        return [
            each
            if as_written or "body" not in each
            else each | {"body": {"content": _flattened(each["msg_type"], each["body"]["content"])}}
            for each in messages
        ]

    async def _chats(self, request):
        return success(items=[{"chat_id": GROUP, "name": "Group"}], has_more=False, page_token="")

    async def _history(self, request):
        query, size = request.query, int(request.query["page_size"])
        if size > 50:
            return refusal(230001)
        if query["container_id_type"] == "thread":
            found = [each for each in self.messages.values() if each.get("thread_id") == query["container_id"]]
        else:
            found = [
                each
                for each in self.messages.values()
                if each["chat_id"] == query["container_id"]
                and not (each.get("thread_id") and each.get("root_id"))
                and int(each["create_time"]) >= 1000 * int(query.get("start_time", 0))
            ]
        found = self._as_asked(request, found[::-1] if query.get("sort_type") == "ByCreateTimeDesc" else found)
        end = int(query.get("page_token", 0)) + size
        return success(items=found[end - size : end], has_more=end < len(found), page_token=str(end))

    async def _get(self, request):
        message_id = request.match_info["id"]
        return success(items=self._as_asked(request, [self.messages[message_id], *self.forwarded.get(message_id, [])]))

    def _store(self, chat_id, message_type, content, sender, parent_id=None, in_thread=False):
        message = {
            "message_id": f"om_{secrets.token_hex(16)}",
            "chat_id": chat_id,
            "msg_type": message_type,
            "create_time": str(time.time_ns() // 10**6),
            "deleted": False,
            "sender": sender,
            "body": {"content": content},
        }
        if parent_id:
            parent = self.messages[parent_id]
            message |= {"root_id": parent.get("root_id", parent_id), "parent_id": parent_id}
            if in_thread or "thread_id" in parent:
                message["thread_id"] = parent.setdefault("thread_id", f"omt_{secrets.token_hex(6)}")
                message["parent_id"] = message["root_id"]
        self.messages[message["message_id"]] = message
        return message

    async def _create(self, request):
        body, parent_id = await request.json(), request.match_info.get("id")
        chat_id = self.messages[parent_id]["chat_id"] if parent_id else body["receive_id"]
        id_type = "open_id" if chat_id.startswith("ou_") else "chat_id"
        chat_id = DIRECT if chat_id == MEMBER else chat_id
        if len(body["uuid"]) > 50 or not (parent_id or request.query["receive_id_type"] == id_type):
            return refusal(230001)
        if chat_id not in (DIRECT, GROUP):
            return refusal(230002)
        if chat_id in self.dissolved:
            return refusal(232009)
        if body.get("reply_in_thread") and not self.has_threads:
            return refusal(230071)
        if body["uuid"] in self._by_uuid:
            return success(**self._by_uuid[body["uuid"]])
        kind, content = body["msg_type"], json.loads(body["content"])
        if kind != "interactive" and content[f"{kind}_key"] not in self.uploads:
            return refusal(230001)
        entity = self.cards.get(content["data"]["card_id"]) if content.get("type") == "card" else None
        if entity:
            if entity.message_id:
                return refusal(230099)  # A card entity can be sent only once.
            content, body["content"] = entity.card, json.dumps(entity.card)
        if (text := shown(content) if kind == "interactive" else "") is None:
            return refusal(230099)
        fault = self.next_fault()
        if fault == "rate_limit":
            return refusal(99991400, 429, **{"x-ogw-ratelimit-reset": str(self.retry_after_s)})
        if fault == "permanent":
            return refusal(230035)
        if fault == "bad_credentials":
            self._refuse_login = True
            return refusal(99991663)
        sender = {"id": APP_ID, "id_type": "app_id", "sender_type": "app", "tenant_key": TENANT}
        message = self._store(chat_id, kind, body["content"], sender, parent_id, body.get("reply_in_thread"))
        self._by_uuid[body["uuid"]] = message
        if entity:
            entity.message_id = message["message_id"]
        thread_id = message["root_id"] if "thread_id" in message else None
        await self.accept(Delivered(message["message_id"], chat_id, text, thread_id))
        return self.reset(request) if fault else success(**message)

    async def _patch(self, request):
        message = self.messages[request.match_info["id"]]
        if message["msg_type"] != "interactive" or not self.content_of(message["message_id"])["config"]["update_multi"]:
            return refusal(230001)
        content = (await request.json())["content"]
        if shown(json.loads(content)) is None:
            return refusal(230099)
        self._rewrite(message["message_id"], content)
        return success()

    async def _delete(self, request):
        self.messages[request.match_info["id"]]["deleted"] = True
        self.delivered[:] = [each for each in self.delivered if each.id != request.match_info["id"]]
        return success()

    async def _react(self, request):
        emoji_type = (await request.json())["reaction_type"]["emoji_type"]
        if emoji_type not in _REACTIONS:
            return refusal(231001)
        self.reactions.append((request.match_info["id"], emoji_type))
        return success(reaction_id=secrets.token_hex(8))

    async def _resource(self, request):
        key, message = request.match_info["key"], self.messages[request.match_info["id"]]
        if message["msg_type"] == "interactive":
            return refusal(234043)
        if key not in json.dumps([message, self.forwarded.get(message["message_id"])]):
            return refusal(234003)
        return web.Response(body=f"{request.query['type']} {key}".encode())

    async def _upload(self, request):
        kind, form = request.match_info["kind"], await request.post()
        with form[kind].file as file:
            content = file.read()
        if not content or form[f"{kind}_type"] not in ("stream", "message"):
            return refusal(234001)
        self.uploads[key := f"{kind}_{secrets.token_hex(8)}"] = (form.get("file_name"), content)
        return success(**{f"{kind}_key": key})

    async def _endpoint(self, request):
        if await request.json() != {"AppID": APP_ID, "AppSecret": SECRET}:
            return refusal(514, 200)
        self._tickets.add(ticket := secrets.token_hex(8))
        url = f"{self.url.replace('http', 'ws')}/ws/v2?device_id=1&service_id={_SERVICE_ID}&ticket={ticket}"
        config = {"ReconnectCount": -1, "ReconnectInterval": 120, "ReconnectNonce": 30, "PingInterval": 120}
        return success(URL=url, ClientConfig=config)

    async def _connect(self, request):
        if request.query.get("ticket") not in self._tickets:
            return web.Response(status=403, headers={"handshake-status": "403", "handshake-msg": "bad ticket"})
        self._tickets.remove(request.query["ticket"])
        socket = web.WebSocketResponse()
        await socket.prepare(request)
        self.socket = socket
        try:
            for frame_id, payload in list(self.unacknowledged.items()):
                await self._transmit(frame_id, payload)
            async for received in socket:
                if received.type is WSMsgType.BINARY:
                    await self._receive(Frame.FromString(received.data))
        finally:
            if self.socket is socket:
                self.socket = None
        return socket

    async def _receive(self, frame):
        if not all(map(frame.HasField, ("seq_id", "log_id", "service", "method"))) or frame.service != _SERVICE_ID:
            return
        headers = headers_of(frame)
        if frame.method == 0 and headers["type"] == "ping":
            await self.pong()
        elif frame.method == 1:
            self.acknowledgements.append(code := json.loads(frame.payload)["code"])
            if code == 200:
                self.unacknowledged.pop(headers["message_id"], None)

    async def _send_frame(self, method, payload, **headers):
        pairs = [{"key": key, "value": str(value)} for key, value in headers.items()]
        frame = Frame(seq_id=1, log_id=1, service=_SERVICE_ID, method=method, headers=pairs, payload=payload)
        if self.socket is not None:
            with suppress(ConnectionError):
                await self.socket.send_bytes(frame.SerializeToString())

    async def pong(self):
        await self._send_frame(0, b"", type="pong")

    async def _transmit(self, frame_id, payload, parts=1):
        size = -(-len(payload) // parts)
        for seq in reversed(range(parts)):
            part = payload[seq * size : (seq + 1) * size]
            await self._send_frame(1, part, type="event", message_id=frame_id, trace_id=frame_id, sum=parts, seq=seq)

    async def push(self, payload, parts=1):
        """Sends bytes on the long connection, and again on each new one until they are acknowledged."""
        self.unacknowledged[frame_id := secrets.token_hex(8)] = payload
        await self._transmit(frame_id, payload, parts)

    async def post(self, body, headers=None):
        async with self.http.post(self.webhook_urls["events"], data=body, headers=headers) as answer:
            return answer.status, await answer.text()

    async def deliver(self, event):
        event = event | {"header": event["header"] | {"token": VERIFICATION_TOKEN}}
        if self.transport == "socket":
            await self.push(json.dumps(event).encode())
        else:
            status, _ = await self.post(*seal(event))
            assert status == 200, f"The door answered {status}"

    def event(self, event_type, **body):
        header = {"event_id": secrets.token_hex(16), "event_type": event_type, "token": VERIFICATION_TOKEN}
        return {"schema": "2.0", "header": header | {"app_id": APP_ID, "tenant_key": TENANT}, "event": body}

    def write(self, content, *, where=DIRECT, kind="text", tenant=TENANT, mentions=(), **place):
        """A person writes a message. Returns its event, which is not yet delivered."""
        if kind != "merge_forward":
            content = json.dumps({"text": content} if isinstance(content, str) else content, ensure_ascii=False)
        sender = {"id": MEMBER, "id_type": "open_id", "sender_type": "user", "tenant_key": tenant}
        stored = self._store(where, kind, content, sender, **place)
        stored["mentions"] = [each | {"id": each["id"]["open_id"], "id_type": "open_id"} for each in mentions]
        shared = ("message_id", "chat_id", "create_time", "root_id", "parent_id", "thread_id")
        message = {name: stored[name] for name in shared if name in stored}
        message |= {"chat_type": "p2p" if where == DIRECT else "group", "message_type": kind}
        message["content"] = _flattened(kind, content)
        return self.event(
            "im.message.receive_v1",
            sender={"sender_id": {"open_id": MEMBER}, "sender_type": "user", "tenant_key": tenant},
            message=message | {"mentions": list(mentions)},
        )

    def forward(self, *inside, **more):
        """A person forwards messages as one. Each of `inside` is a type, a content and optionally other fields."""
        event = self.write(lark_samples.MERGED, kind="merge_forward", **more)
        message_id = event["event"]["message"]["message_id"]
        self.forwarded[message_id] = [
            lark_samples.forwarded(f"om_inner{number}", message_id, kind, content) | dict(*fields)
            for number, (kind, content, *fields) in enumerate(inside)
        ]
        return event

    def alert(self, card):
        """Another app posts a card in the group, for which Lark sends no event. Returns the message's id."""
        sender = {"id": "cli_monitor", "id_type": "app_id", "sender_type": "app", "tenant_key": TENANT}
        return self._store(GROUP, "interactive", json.dumps(card), sender)["message_id"]

    def samples(self):
        samples = []
        for number, (kind, content, instead) in enumerate(lark_samples.CONTENTS):
            if kind == "interactive" and "schema" in content:
                instead = {
                    "event.message.content": 'part="card"'
                }  # The event's stand-in for the card is shown to nobody.
            samples.append(Sample(f"{number} {kind}", self.write(content, kind=kind), instead, fetched=content))
            # Each type can also be inside a merged forward.
            instead = instead | {"event.message.content": "forwarded message"}
            samples.append(Sample(f"{number} forwarded {kind}", self.forward((kind, content)), instead, content))
        return samples

    async def deliver_sample(self, sample):
        await self.deliver(sample.payload)

    def as_seen(self, text):
        return re.sub(r"@_user_\d+", "", text)

    async def say(self, text):
        event = self.write(text)
        await self.deliver(event)
        return lambda: self.deliver(self.event("im.message.receive_v1", **event["event"]))

    async def forge(self, text):
        body, headers = seal(self.write(text))
        self.messages.popitem()
        status, _ = await self.post(body, headers | {"X-Lark-Signature": "0" * 64})
        return status

    def content_of(self, message_id):
        return json.loads(self.messages[message_id]["body"]["content"])

    async def press(self, message_id, label, tenant=TENANT):
        buttons = self.content_of(message_id)["body"]["elements"][1:]
        value = next(button["behaviors"][0]["value"] for button in buttons if button["text"]["content"] == label)
        place = {"open_message_id": message_id, "open_chat_id": self.messages[message_id]["chat_id"]}
        operator, action = {"open_id": MEMBER, "tenant_key": tenant}, {"tag": "button", "value": value}
        await self.deliver(self.event("card.action.trigger", operator=operator, action=action, context=place))
