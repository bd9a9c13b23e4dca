"""LINE's Messaging API. The official SDK's models check each request, and the fake's own events and answers."""

import asyncio
import base64
import hmac
import importlib
import itertools
import json
import re
import secrets
import time

from aiohttp import web

from wakeline.testing.provider import Delivered, FakeProvider
from wakeline.testing.visibility import Sample

SECRET, TOKEN = "made-up-line-channel-secret", "made+up/LINE-access-token="
BOT, PERSON, OTHER, GROUP_ID, ROOM_ID = "U" + "b" * 32, "U" + "a" * 32, "U" + "c" * 32, "C" + "1" * 32, "R" + "2" * 32
DIRECT = {"type": "user", "userId": PERSON}
GROUP = {"type": "group", "groupId": GROUP_ID, "userId": PERSON}
ROOM = {"type": "room", "roomId": ROOM_ID, "userId": PERSON}
MENTION = "@Wake Bot"
NAMES = {PERSON: "Ada"}

_OWN = {"contentProvider": {"type": "line"}}
_STICKER = {"type": "sticker", "packageId": "1", "stickerId": "2", "stickerResourceType": "MESSAGE"}
_ELSEWHERE = {"type": "external", "originalContentUrl": "https://example.com/cat.mp4"}
SAMPLES = [
    Sample("emoji", {"type": "text", "text": "Morning (love)"}),
    Sample("image", {"type": "image", **_OWN, "imageSet": {"id": "E005", "index": 1, "total": 2}}),
    Sample("video", {"type": "video", "duration": 6000, **_OWN}),
    Sample("video from elsewhere", {"type": "video", "contentProvider": _ELSEWHERE}),
    Sample("audio", {"type": "audio", "duration": 2500, **_OWN}),
    Sample("file", {"type": "file", "fileName": "議事録 3.pdf", "fileSize": 2138}),
    Sample("place", {"type": "location", "title": "Office", "address": "1-3 Kioi", "latitude": 35.6, "longitude": 139}),
    Sample("sticker", _STICKER | {"keywords": ["Sparkle", "Straight face"], "text": "See you\nsoon"}),
    Sample("bare sticker", _STICKER, left_out={"stickerId": "a sticker"}),
]


class Refused(Exception):
    def __init__(self, status, message, **more):
        self.status, self.body = status, {"message": message, **more}


def require(condition, where, message):
    if not condition:
        raise Refused(400, "The request body has 1 error(s)", details=[{"message": message, "property": where}])


def units(text):
    return len(text.encode("utf-16-le")) // 2


def signed(body, secret=SECRET):
    return {"x-line-signature": base64.b64encode(hmac.digest(secret.encode(), body, "sha256")).decode()}


def checked(model, value, package="messaging"):
    """Fails unless the SDK's model takes `value` and knows each of its fields. The SDK takes a second to import."""
    try:
        known = getattr(importlib.import_module(f"linebot.v3.{package}"), model).from_dict(value).to_dict()
    except ValueError as error:
        require(False, model, str(error))
    require(_within(value, known), model, f"The SDK reads it as {known}")
    return value


def _within(given, known):
    if isinstance(given, dict):
        return isinstance(known, dict) and all(_within(value, known.get(key)) for key, value in given.items())
    if isinstance(given, list):
        return len(given) == len(known or ()) and all(map(_within, given, known or ()))
    return given == known


def actions_in(component):
    if isinstance(component, list):
        return [action for item in component for action in actions_in(item)]
    if not isinstance(component, dict):
        return []
    return ([component["action"]] if "action" in component else []) + actions_in(list(component.values()))


class FakeLine(FakeProvider):
    adapter_id = "line"
    transports = ("webhook",)
    names_its_wait = False
    invisible = frozenset({"type", "id", "packageId", "stickerId", "stickerResourceType"})

    def __init__(self, transport=None):
        super().__init__(transport)
        self.sent = []
        """`reply` or `push`, with the messages, for each accepted call."""
        self.reply_tokens = {}
        """The chat of each token that still works. Clear it to let a minute pass."""
        self.quota, self.used = 200, 0
        self.webhook = None
        self.loading = []
        self.files = {}
        self.preparing = set()
        self.lookups = 0
        self.answers_lookups = asyncio.Event()
        self.answers_lookups.set()
        self._quote_tokens = {}
        self._retry_keys = {}
        self._numbers = itertools.count(500_000_000_000_000_001)

    def routes(self):
        served = [
            ("GET", "info", self._info),
            ("GET", "profile/{user}", self._profile),
            ("GET", "{kind:group|room}/{chat}/member/{user}", self._profile),
            ("GET", "group/{chat}/summary", self._summary),
            ("GET", "message/quota", self._quota),
            ("GET", "message/quota/consumption", self._consumption),
            ("GET", "message/{id}/content", self._content),
            ("GET", "message/{id}/content/transcoding", self._transcoding),
            ("GET", "channel/webhook/endpoint", self._get_webhook),
            ("PUT", "channel/webhook/endpoint", self._set_webhook),
            ("POST", "chat/loading/start", self._loading),
            ("POST", "message/{way:reply|push}", self._send),
        ]
        return [web.route(method, f"/v2/bot/{path}", self._guarded(serve)) for method, path, serve in served]

    def config(self):
        return {"api_url": self.url, "channel_secret": SECRET, "channel_access_token": TOKEN}

    def samples(self):
        return SAMPLES

    async def deliver_sample(self, sample):
        await self.deliver(self.message(**sample.payload))

    def event(self, kind, source=DIRECT, **fields):
        event = {
            "type": kind,
            "mode": "active",
            "timestamp": int(time.time() * 1000),
            "source": source,
            "webhookEventId": f"01HZ{next(self._numbers):022}",
            "deliveryContext": {"isRedelivery": False},
            **fields,
        }
        if kind != "unsend" and event["mode"] == "active":
            event["replyToken"] = secrets.token_hex(16)
            self.reply_tokens[event["replyToken"]] = _chat_of(source)
        return checked("Event", event, "webhooks")

    def message(self, text=None, source=DIRECT, event="message", mode="active", **fields):
        message = {"id": str(next(self._numbers)), "type": "text", **({"text": text} if text else {}), **fields}
        if message["type"] in ("text", "image", "video", "sticker"):
            message["quoteToken"] = secrets.token_urlsafe()
            self._quote_tokens[message["quoteToken"]] = _chat_of(source)
        if mentions := list(re.finditer(rf"{MENTION}|@\w+", text or "")):
            places = [(units(text[: it.start()]), units(it[0]), it[0] == MENTION) for it in mentions]
            mentionees = [{"type": "user", "index": at, "length": size, "isSelf": own} for at, size, own in places]
            message["mention"] = {"mentionees": mentionees}
        return self.event(event, source, message=message, mode=mode)

    async def say(self, text, source=DIRECT, **fields):
        event = self.message(text, source, **fields)
        await self.deliver(event)
        return lambda: self.deliver(event | {"deliveryContext": {"isRedelivery": True}})

    async def press(self, label, source=DIRECT):
        """Presses a button of the latest message."""
        [action] = [it for it in actions_in(self.sent[-1][1]) if it["displayText"] == label]
        await self.deliver(self.event("postback", source, postback={"data": action["data"]}))

    async def deliver(self, *events):
        assert (status := await self._post(events, SECRET)) == 200, status

    async def forge(self, text):
        return await self._post([self.message(text)], "another secret")

    async def _post(self, events, secret):
        body = json.dumps({"destination": BOT, "events": events}).encode()
        headers = {**signed(body, secret), "Content-Type": "application/json; charset=utf-8"}
        async with self.http.post(self.webhook_urls["events"], data=body, headers=headers) as response:
            return response.status

    def _guarded(self, serve):
        async def handle(request):
            try:
                if request.headers.get("Authorization") != f"Bearer {TOKEN}":
                    raise Refused(401, "Authentication failed due to the following reason: invalid token.")
                answer = await serve(request)
            except Refused as refused:
                return web.json_response(refused.body, status=refused.status)
            return web.json_response(answer) if isinstance(answer, dict) else answer

        return handle

    async def _info(self, _):
        modes = {"chatMode": "bot", "markAsReadMode": "auto"}
        return checked("BotInfoResponse", {"userId": BOT, "basicId": "@123wake", "displayName": MENTION[1:], **modes})

    async def _profile(self, request):
        self.lookups += 1
        await self.answers_lookups.wait()
        if (user := request.match_info["user"]) not in NAMES:
            raise Refused(404, "Not found")
        return checked("UserProfileResponse", {"userId": user, "displayName": NAMES[user]})

    async def _summary(self, _):
        return checked("GroupSummaryResponse", {"groupId": GROUP_ID, "groupName": "Ops"})

    async def _quota(self, _):
        return checked("MessageQuotaResponse", {"type": "limited", "value": self.quota})

    async def _consumption(self, _):
        return checked("QuotaConsumptionResponse", {"totalUsage": self.used})

    async def _content(self, request):
        if (message_id := request.match_info["id"]) not in self.files:
            raise Refused(410, "The content is gone")
        return web.Response(status=202) if message_id in self.preparing else web.Response(body=self.files[message_id])

    async def _transcoding(self, request):
        status = "processing" if request.match_info["id"] in self.preparing else "succeeded"
        return checked("GetMessageContentTranscodingResponse", {"status": status})

    async def _get_webhook(self, _):
        if not self.webhook:
            raise Refused(404, "Webhook endpoint not found")
        return checked("GetWebhookEndpointResponse", self.webhook)

    async def _set_webhook(self, request):
        body = checked("SetWebhookEndpointRequest", await request.json())
        if not body["endpoint"].startswith("https://"):
            raise Refused(400, "Invalid webhook endpoint URL")
        self.webhook = (self.webhook or {"active": False}) | body
        return {}

    async def _loading(self, request):
        body = checked("ShowLoadingAnimationRequest", await request.json())
        require(body["chatId"] in (PERSON, OTHER), "chatId", "Only user id is acceptable")
        require(body.get("loadingSeconds", 20) % 5 == 0, "loadingSeconds", "Must be a multiple of 5")
        self.loading.append(body["chatId"])
        return web.json_response({}, status=202)

    async def _send(self, request):
        way, key = request.match_info["way"], request.headers.get("X-Line-Retry-Key")
        body = checked(f"{way.title()}MessageRequest", await request.json())
        if key and (way == "reply" or not re.fullmatch(r"[0-9a-f]{8}(-[0-9a-f]{4}){3}-[0-9a-f]{12}", key)):
            raise Refused(400, "The value for the 'X-Line-Retry-Key' parameter is invalid")
        if key in self._retry_keys:
            raise Refused(409, "The retry key is already accepted", **self._retry_keys[key])
        if way == "reply" and body["replyToken"] not in self.reply_tokens:
            raise Refused(400, "Invalid reply token")
        chat = body.get("to") or self.reply_tokens[body["replyToken"]]
        for message in body["messages"]:
            self._check_message(message, chat)
        fault = self.next_fault()
        if fault == "rate_limit":
            raise Refused(429, "The API rate limit has been exceeded. Try again later.")
        if fault == "bad_credentials":
            raise Refused(401, "Authentication failed due to the following reason: token expired.")
        if fault == "permanent" or chat not in (PERSON, OTHER, GROUP_ID, ROOM_ID):
            raise Refused(400, "Failed to send messages")
        if way == "push" and self.used >= self.quota:
            raise Refused(429, "You have reached your monthly limit.")
        self.used += way == "push"
        self.reply_tokens.pop(body.get("replyToken"), None)
        self.sent.append((way, body["messages"]))
        ids = [str(next(self._numbers)) for _ in body["messages"]]
        answer = checked(f"{way.title()}MessageResponse", {"sentMessages": [{"id": it} for it in ids]})
        if key:
            self._retry_keys[key] = answer
        for message_id, message in zip(ids, body["messages"], strict=True):
            await self.accept(Delivered(message_id, chat, message.get("text") or message["altText"]))
        return self.reset(request) if fault == "reset_after_accept" else answer

    def _check_message(self, message, chat):
        """The documented limits that the SDK's models leave out."""
        if message["type"] == "text":
            require(0 < units(message["text"]) <= 5000, "text", "Length must be between 1 and 5000")
            if "quoteToken" in message:
                require(self._quote_tokens.get(message["quoteToken"]) == chat, "quoteToken", "Not of this chat")
            return
        require(0 < units(message["altText"]) <= 400, "altText", "Length must be between 1 and 400")
        require(len(json.dumps(message["contents"])) <= 30_000, "contents", "Too large")
        for action in actions_in(message):
            require(len(action.get("displayText", "")) <= 300 and len(action.get("label", "")) <= 40, "action", "Long")


def _chat_of(source):
    return source[f"{source['type']}Id"]
