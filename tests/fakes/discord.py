"""Discord's HTTP API and Gateway."""

import itertools
import json
import re
import time
from dataclasses import dataclass, field
from datetime import UTC, datetime

from aiohttp import web
from cryptography.hazmat.primitives.asymmetric.ed25519 import Ed25519PrivateKey

from tests.fakes.discord_samples import INVISIBLE, SAMPLES, as_seen
from tests.support.waiting import until
from wakeline.testing.provider import Delivered, FakeProvider

TOKEN = "made-up.Discord.secret"
BOT = {"id": "100", "username": "Wake Bot", "bot": True, "discriminator": "1", "avatar": None}
PERSON = {"id": "200", "username": "ada", "global_name": "Ada", "discriminator": "0", "avatar": None}
GUILD, CHANNEL, DIRECT, BOT_ROLE, STAFF_ROLE = "300", "400", "500", "600", "700"
CONTENT_INTENT = 1 << 15
_EPOCH_MS = 1_420_070_400_000


def json_response(value, status=200):
    """Discord names no charset, and discord.py relies on that."""
    return web.Response(body=json.dumps(value).encode(), status=status, content_type="application/json")


class Refused(Exception):
    def __init__(self, status, code, message, **more):
        self.response = json_response({"code": code, "message": message, **more}, status)


def require(condition, status=400, code=50035, message="Invalid Form Body"):
    if not condition:
        raise Refused(status, code, message)


@dataclass
class Session:
    id: str
    frames: list = field(default_factory=list)
    socket: web.WebSocketResponse | None = None


class FakeDiscord(FakeProvider):
    adapter_id = "discord"
    transports = ("gateway",)
    invisible = INVISIBLE

    def __init__(self, transport=None):
        super().__init__(transport)
        self.bot = BOT
        self.key = Ed25519PrivateKey.generate()
        channel = {"id": CHANNEL, "type": 0, "name": "ops", "guild_id": GUILD}
        self.rooms = {CHANNEL: channel, DIRECT: {"id": DIRECT, "type": 1}}
        self.roles = [
            {"id": BOT_ROLE, "name": "Wake Bot", "tags": {"bot_id": "100"}},
            {"id": STAFF_ROLE, "name": "Staff"},
        ]
        self.messages, self.files = {}, {}
        self.requests, self.reactions, self.typing, self.callbacks, self.greetings = [], [], [], [], []
        self.refusals = {}
        """Responses to give once, by path."""
        self.session = None
        self.heartbeat_ms = 41_250
        self.answers_heartbeats = self.may_open_threads = self.content_intent = True
        self.sessions_left = 1000
        self.bucket_size, self.bucket_window_s = 1000, 1
        """The allowance of each route in each channel. Discord does not publish its own figures."""
        self.over_limit = 0
        self._buckets = {}
        self._nonces = {}
        self._numbers = itertools.count()

    def routes(self):
        room, message = "/channels/{room}", "/channels/{room}/messages/{message}"
        api = [
            ("GET", "/users/@me", lambda request: self.bot),
            ("GET", "/users/@me/guilds", lambda request: [{"id": GUILD}]),
            ("GET", "/applications/@me", lambda request: {"id": "100", "flags": self.content_intent << 19}),
            ("GET", "/gateway/bot", self._address),
            ("GET", "/guilds/{guild}/roles", lambda request: self.roles),
            ("GET", "/guilds/{guild}/members/{user}", lambda request: {"roles": [STAFF_ROLE]}),
            ("GET", "/guilds/{guild}/channels", lambda request: self._rooms_of_type(0)),
            ("GET", "/guilds/{guild}/threads/active", lambda request: {"threads": self._rooms_of_type(11)}),
            ("GET", room, self._room),
            ("GET", f"{room}/messages", self._history),
            ("GET", message, self._message),
            ("POST", f"{room}/typing", lambda request: self.typing.append(self._room(request)["id"])),
            ("POST", f"{room}/messages", self._create),
            ("PATCH", message, self._edit),
            ("DELETE", message, self._delete),
            ("POST", f"{message}/threads", self._open_thread),
            ("PUT", message + "/reactions/{emoji}/@me", self._react),
            ("POST", "/interactions/{id}/{token}/callback", self._callback),
        ]
        return [
            web.get("/gateway/", self._serve_socket),
            web.get("/files/{id}", self._file),
            *(web.route(method, f"/api/v10{path}", self._guarded(handler)) for method, path, handler in api),
        ]

    def config(self):
        public_key = self.key.public_key().public_bytes_raw().hex()
        return {
            "api_url": f"{self.url}/api/v10",
            "bot_token": TOKEN,
            "public_key": public_key,
            "trusted_role_ids": [STAFF_ROLE],
        }

    def samples(self):
        return SAMPLES

    async def deliver_sample(self, sample):
        await self.dispatch("MESSAGE_CREATE", self.write("", **sample.payload))

    def as_seen(self, text):
        return as_seen(text)

    def add_thread(self, thread_id=None, kind=11, **fields):
        thread_id = thread_id or self.new_id()
        self.rooms[thread_id] = {"id": thread_id, "type": kind, "parent_id": CHANNEL, "guild_id": GUILD, **fields}
        return thread_id

    def new_id(self):
        return str((int(time.time() * 1000) + 1 - _EPOCH_MS) << 22 | next(self._numbers))

    def write(self, text, room=CHANNEL, author=PERSON, **fields):
        """Stores a message, and returns it as the Gateway would send it."""
        message = {
            "id": self.new_id(),
            "type": 0,
            "channel_id": room,
            "author": author,
            "content": text,
            "timestamp": datetime.now(UTC).isoformat(),
            "edited_timestamp": None,
            "mentions": [user for user in (self.bot, PERSON) if f"<@{user['id']}>" in text],
            "mention_roles": re.findall(r"<@&(\d+)>", text),
            "attachments": [],
            **fields,
        }
        self.messages[message["id"]] = message
        self.rooms[room]["last_message_id"] = message["id"]
        return message if room == DIRECT else {**message, "guild_id": GUILD, "member": {"roles": [STAFF_ROLE]}}

    async def say(self, text):
        await until(lambda: self.session)
        return await self.dispatch("MESSAGE_CREATE", self.write(f"<@{self.bot['id']}> {text}"))

    async def dispatch(self, event, payload):
        """A session that has lost its connection keeps the event until it is resumed."""

        async def deliver():
            await self._emit(await until(lambda: self.session), event, payload)

        await deliver()
        return deliver

    def interaction(self, index):
        """A press on a button of the latest card."""
        card = next(message for message in reversed(self.messages.values()) if message.get("components"))
        buttons = [button for row in card["components"] for button in row["components"]]
        return {
            "id": self.new_id(),
            "type": 3,
            "token": "made-up",
            "guild_id": GUILD,
            "channel": self.rooms[card["channel_id"]],
            "member": {"user": PERSON, "roles": [STAFF_ROLE]},
            "message": card,
            "data": {"component_type": 2, "custom_id": buttons[index]["custom_id"]},
        }

    async def knock(self, payload, key=None, age_s=0):
        body, timestamp = json.dumps(payload).encode(), str(int(time.time() - age_s))
        signature = (key or self.key).sign(timestamp.encode() + body).hex()
        headers = {"X-Signature-Ed25519": signature, "X-Signature-Timestamp": timestamp}
        async with self.http.post(self.webhook_urls["interactions"], data=body, headers=headers) as response:
            return response.status, await response.json() if response.ok else None

    async def forge(self, text):
        status, _ = await self.knock({"id": "1", "type": 1, "token": text}, Ed25519PrivateKey.generate())
        return status

    async def _emit(self, session, event, payload):
        session.frames.append({"op": 0, "t": event, "s": len(session.frames) + 1, "d": payload})
        if session.socket is not None and not session.socket.closed:
            await session.socket.send_json(session.frames[-1])

    async def _serve_socket(self, request):
        socket = web.WebSocketResponse()
        await socket.prepare(request)
        await socket.send_json({"op": 10, "d": {"heartbeat_interval": self.heartbeat_ms}})
        try:
            async for data in socket:
                frame = data.json()
                if frame["op"] in (2, 6):
                    self.greetings.append(frame)
                    await self._greet(socket, frame["op"], frame["d"])
                elif frame["op"] == 1 and self.answers_heartbeats:
                    await socket.send_json({"op": 11})
        except ConnectionError:
            pass
        finally:
            if self.session and self.session.socket is socket and socket.close_code in (1000, 1001):
                self.session = None
        return socket

    async def _greet(self, socket, op, greeting):
        if greeting["token"] != TOKEN:
            await socket.close(code=4004)
        elif op == 2 and greeting["intents"] & CONTENT_INTENT and not self.content_intent:
            await socket.close(code=4014)
        elif op == 2:
            session = Session(self.new_id(), socket=socket)
            ready = {"session_id": session.id, "user": self.bot, "resume_gateway_url": self._address(None)["url"]}
            await self._emit(session, "READY", {**ready, "guilds": [], "application": {"id": "100", "flags": 0}})
            self.session = session
        elif not self.session or self.session.id != greeting["session_id"]:
            await socket.send_json({"op": 9, "d": False})
        else:
            session = self.session
            session.socket = None
            for frame in itertools.islice(session.frames, greeting["seq"], None):
                await socket.send_json(frame)
            session.socket = socket
            await self._emit(session, "RESUMED", None)

    def _guarded(self, handler):
        async def serve(request):
            headers, is_allowed = self._spend(request)
            if is_allowed:
                response = await answer(request)
            else:
                wait = {"retry_after": float(headers["X-RateLimit-Reset-After"]), "global": False}
                response = Refused(429, 0, "You are being rate limited.", **wait).response
            response.headers.update(headers)
            return response

        async def answer(request):
            try:
                require(request.headers.get("Authorization") == f"Bot {TOKEN}", 401, 0, "401: Unauthorized")
                agent = re.match(r"DiscordBot \(https?://\S+,? \d+\.\S+\)", request.headers["User-Agent"])
                require(agent, 403, 40333, "internal network error")
                if refusal := self.refusals.pop(request.path.removeprefix("/api/v10"), None):
                    raise refusal
                result = handler(request)
                result = await result if hasattr(result, "__await__") else result
            except Refused as refused:
                return refused.response
            if isinstance(result, web.Response):
                return result
            return web.Response(status=204) if result is None else json_response(result)

        return serve

    def _spend(self, request):
        name, now = f"{request.method}{request.match_info.route.resource.canonical}", time.monotonic()
        key = name, request.match_info.get("room") or request.match_info.get("guild")
        used, resets_at = self._buckets.get(key, (0, 0))
        used, resets_at = self._buckets[key] = (
            (used + 1, resets_at) if now < resets_at else (1, now + self.bucket_window_s)
        )
        self.over_limit += used > self.bucket_size
        headers = {
            "X-RateLimit-Bucket": name.encode().hex(),
            "X-RateLimit-Limit": str(self.bucket_size),
            "X-RateLimit-Remaining": str(max(0, self.bucket_size - used)),
            "X-RateLimit-Reset-After": f"{resets_at - now + 0.001:.3f}",
        }
        return headers, used <= self.bucket_size

    def _address(self, request):
        limit = {"total": 1000, "remaining": self.sessions_left, "reset_after": 3_600_000, "max_concurrency": 1}
        return {"url": f"ws{self.url[4:]}/gateway", "shards": 1, "session_start_limit": limit}

    def _rooms_of_type(self, kind):
        return [room for room in self.rooms.values() if room["type"] == kind]

    def _room(self, request):
        require(request.match_info["room"] in self.rooms, 404, 10003, "Unknown Channel")
        return self.rooms[request.match_info["room"]]

    def _message(self, request):
        room, message = self._room(request), self.messages.get(request.match_info["message"])
        require(message and message["channel_id"] == room["id"], 404, 10008, "Unknown Message")
        return message

    def _history(self, request):
        room, query = self._room(request)["id"], {name: int(value) for name, value in request.query.items()}
        require(1 <= (limit := query.get("limit", 50)) <= 100 and not {"after", "before"} <= query.keys())
        after, before = query.get("after", 0), query.get("before", 1 << 64)
        found = [it for it in self.messages.values() if it["channel_id"] == room and after < int(it["id"]) < before]
        return (found[:limit] if "after" in query else found[-limit:])[::-1]

    async def _file(self, request):
        return web.Response(body=self.files[request.match_info["id"]])

    async def _body(self, request):
        if request.content_type == "application/json":
            body = await request.json()
        else:
            form = await request.post()
            body = json.loads(form["payload_json"])
            with form["files[0]"].file as file:
                self.files[body["attachments"][0]["filename"]] = file.read()
        require(len(body.get("content", "").encode("utf-16-le")) <= 4000 and len(body.get("nonce", "")) <= 25)
        rows = [row["components"] for row in body.get("components", [])]
        require(len(rows) <= 5 and all(len(row) <= 5 for row in rows))
        require(all(len(button["custom_id"]) <= 100 and len(button["label"]) <= 80 for row in rows for button in row))
        self.requests.append(body)
        return body

    async def _create(self, request):
        room, body, fault = self._room(request), await self._body(request), self.next_fault()
        require(fault != "bad_credentials", 401, 0, "401: Unauthorized")
        require(fault != "permanent", 403, 50013, "Missing Permissions")
        require(not room.get("thread_metadata", {}).get("locked"), 403, 160005, "Thread is locked")
        require(room["type"] != 15, 400, 50008, "Cannot send messages in a non-text channel")
        if fault == "rate_limit":
            raise Refused(429, 0, "You are being rate limited.", retry_after=self.retry_after_s)
        require(body["content"].strip() or body.get("attachments"), 400, 50006, "Cannot send an empty message")
        if quote := body.get("message_reference"):
            here = self.messages.get(quote["message_id"], {}).get("channel_id") == room["id"]
            require(here or quote.get("fail_if_not_exists") is False)
        if body.get("enforce_nonce") and body["nonce"] in self._nonces:
            return self.messages[self._nonces[body["nonce"]]]
        message = self.write(body["content"], room["id"], self.bot, components=body.get("components", []))
        self._nonces[body.get("nonce")] = message["id"]
        parent = room.get("parent_id")
        await self.accept(Delivered(message["id"], parent or room["id"], body["content"], parent and room["id"]))
        if self.session:
            await self._emit(self.session, "MESSAGE_CREATE", message)
        return self.reset(request) if fault == "reset_after_accept" else message

    async def _edit(self, request):
        message = self._message(request)
        require(message["author"] == self.bot, 403, 50005, "Cannot edit a message authored by another user")
        message.update(await self._body(request))
        next(item for item in self.delivered if item.id == message["id"]).text = message["content"]
        return message

    def _delete(self, request):
        gone = self.messages.pop(self._message(request)["id"])
        self.delivered[:] = [item for item in self.delivered if item.id != gone["id"]]

    async def _open_thread(self, request):
        message, name = self._message(request), (await request.json())["name"]
        require(0 < len(name) <= 100)
        require(self.may_open_threads, 403, 50013, "Missing Permissions")
        require(message["channel_id"] != DIRECT, 400, 50024, "Cannot execute action on this channel type")
        require(message["id"] not in self.rooms, 400, 160004, "A thread has already been created for this message")
        return self.rooms[self.add_thread(message["id"], parent_id=message["channel_id"], name=name)]

    def _react(self, request):
        message, emoji = self._message(request), request.match_info["emoji"]
        require(not emoji.isascii(), 400, 10014, "Unknown Emoji")
        self.reactions.append((message["id"], emoji))

    async def _callback(self, request):
        self.callbacks.append((request.match_info["id"], await request.json()))
