"""An account on real Synapse, and people who talk to it through matrix-nio, with that library's own encryption."""

import asyncio
import io
import secrets
import tempfile
from contextlib import AsyncExitStack

import nio
from aiohttp import web
from yarl import URL

from tests.fakes.matrix_samples import SAMPLES
from tests.support.homeserver import homeserver
from tests.support.renderers import visible
from tests.support.waiting import until
from wakeline.testing.provider import Delivered, FakeProvider

ENCRYPTION = {"algorithm": "m.megolm.v1.aes-sha2"}
_PASSWORD = "correct-horse-battery"


class Person:
    def __init__(self, client):
        self.client, self.id = client, client.user_id
        self.events = []
        """What the person's app has shown, decrypted if it could."""
        self._syncing = asyncio.Lock()

    async def sync(self):
        async with self._syncing:
            client = self.client
            synced = await client.sync(timeout=0, sync_filter={"room": {"timeline": {"limit": 100}}})
            self.events += [event.source for room in synced.rooms.join.values() for event in room.timeline.events]
            if client.should_upload_keys:
                await client.keys_upload()
            if client.should_query_keys:
                await client.keys_query()

    async def send(self, room_id, content, kind="m.room.message"):
        await self.sync()
        return (await self.client.room_send(room_id, kind, content, ignore_unverified_devices=True)).event_id

    async def write(self, room_id, text, **content):
        return await self.send(room_id, {"msgtype": "m.text", "body": text, **content})

    async def sees(self, event_id):
        async def shown():
            await self.sync()
            return next((event for event in self.events if event["event_id"] == event_id), None)

        return await until(shown)


class Homeserver(FakeProvider):
    """The adapter reaches Synapse through a relay here, which fails when `faults` says so."""

    adapter_id = "matrix"
    transports = ("encrypted", "plain")
    invisible = frozenset({"type", "msgtype", "url", "mimetype", "id", "kind"})

    def __init__(self, transport=None):
        super().__init__(transport)
        self.sent = []
        """The type and the content of each event that the agent sent, as the server got it."""
        self._rewind_to = None
        self._stack = AsyncExitStack()

    async def __aenter__(self):
        self.synapse = await asyncio.to_thread(homeserver)
        await super().__aenter__()
        account = await self._register("agent")
        self.user_id, self.token = account["user_id"], account["access_token"]
        self.person = await self.add_person()
        self.room = await self.new_room()
        return self

    async def __aexit__(self, *_):
        await super().__aexit__()
        await self._stack.aclose()

    def routes(self):
        return [web.route("*", "/{path:.*}", self._relay)]

    def config(self):
        return {"homeserver": self.url, "access_token": self.token, "trusted_homeservers": ["here.test"]}

    async def api(self, method, path, body=None, token=None):
        """Calls Synapse directly, by default as the agent."""
        headers = {"Authorization": f"Bearer {token or self.token}"} if path != "register" else {}
        async with self.http.request(
            method, f"{self.synapse}/_matrix/client/v3/{path}", json=body, headers=headers
        ) as it:
            assert it.status == 200, await it.text()
            return await it.json()

    async def new_token(self):
        login = {"type": "m.login.password", "identifier": {"type": "m.id.user", "user": self.user_id}}
        return (await self.api("POST", "login", login | {"password": _PASSWORD}))["access_token"]

    async def add_person(self, joins=None):
        account = await self._register("ann")
        config = nio.AsyncClientConfig(store=nio.store.SqliteMemoryStore, max_timeouts=0, max_limit_exceeded=0)
        client = nio.AsyncClient(self.synapse, store_path=tempfile.gettempdir(), config=config)
        client.restore_login(account["user_id"], account["device_id"], account["access_token"])
        self._stack.callback(client.store.database.close)
        self._stack.push_async_callback(client.close)
        person = Person(client)
        if joins:
            await self.person.client.room_invite(joins, person.id)
            await client.join(joins)
        await person.sync()
        return person

    async def new_room(self, *, invites=True, **options):
        state = [{"type": "m.room.encryption", "content": ENCRYPTION}] if self.transport == "encrypted" else []
        invited = [self.user_id] if invites else []
        return (await self.person.client.room_create(invite=invited, initial_state=state, **options)).room_id

    async def joined(self, room_id):
        async def has_joined():
            return room_id in (await self.api("GET", "joined_rooms"))["joined_rooms"]

        await until(has_joined)

    async def say(self, text):
        await self.joined(self.room)
        await self.person.sync()
        before = self.person.client.next_batch
        await self.person.write(self.room, text)

        async def again():
            self._rewind_to = before
            await self.person.client.room_put_state(self.room, "test.wake", {"nonce": secrets.token_hex()})
            await until(lambda: self._rewind_to is None)

        return again

    async def forge(self, text):
        raise NotImplementedError("Matrix has no door")

    def samples(self):
        return SAMPLES

    async def deliver_sample(self, sample):
        await self.person.send(self.room, sample.payload["content"], sample.payload["type"])

    async def _register(self, name):
        fields = {"username": f"{name}{secrets.token_hex(6)}", "password": _PASSWORD, "auth": {"type": "m.login.dummy"}}
        return await self.api("POST", "register", fields)

    async def _relay(self, request):
        url, headers = URL(self.synapse + request.raw_path, encoded=True), dict(request.headers)
        sends, body = "/send/" in request.path, await request.read()
        fault = self.next_fault() if sends else None
        if fault == "rate_limit":
            return web.json_response(
                {"errcode": "M_LIMIT_EXCEEDED", "retry_after_ms": self.retry_after_s * 1000}, status=429
            )
        if fault == "bad_credentials":
            headers["Authorization"] += "x"
        if fault == "permanent":
            body = b'{"padding": "%b", %b' % (b"x" * 66_000, body[1:])
        if request.path.endswith("/sync") and self._rewind_to:
            url, self._rewind_to = url.update_query(since=self._rewind_to), None
        headers.pop("Content-Length", None)
        async with self.http.request(
            request.method, url, data=io.BytesIO(body) if body else None, headers=headers
        ) as answer:
            response = web.Response(status=answer.status, body=await answer.read(), content_type=answer.content_type)
            if answer.status == 200 and (sends or "/redact/" in request.path):
                await self._show(request, (await answer.json())["event_id"])
        if fault == "reset_after_accept":
            # The answer is begun first, since aiohttp itself repeats a PUT that gets none.
            request.transport.write(b"HTTP/1.1 200 OK\r\nContent-Length: 99\r\n\r\n{")
            return self.reset(request)
        return response

    async def _show(self, request, event_id):
        """Keeps `delivered` as the person's app shows the agent's messages."""
        *_, room_id, action, subject, _ = request.path.split("/")
        if action == "redact":
            self.delivered[:] = [message for message in self.delivered if message.id != subject]
            return
        self.sent.append((subject, await request.json()))
        content = (await self.person.sees(event_id))["content"]
        relation, shown = content.get("m.relates_to", {}), content.get("m.new_content", content)
        text = visible(shown["formatted_body"]) if "formatted_body" in shown else shown.get("body", "(unreadable)")
        if relation.get("rel_type") == "m.replace":
            for message in self.delivered:
                message.text = text if message.id == relation["event_id"] else message.text
        elif relation.get("rel_type") != "m.annotation" and all(message.id != event_id for message in self.delivered):
            await self.accept(Delivered(event_id, room_id, text, relation.get("event_id")))
