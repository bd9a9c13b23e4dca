"""An HTTP client for tests, and shorthands for setting a workspace up through it."""

import asyncio
import itertools
import json
from contextlib import asynccontextmanager
from dataclasses import dataclass

from tests.support.openapi import document
from tests.support.waiting import until

_numbers = itertools.count(1)


@dataclass
class Answer:
    status: int
    text: str
    headers: dict

    @property
    def json(self):
        return json.loads(self.text)

    @property
    def data(self):
        assert self.status == 200, self.text
        return self.json["data"]

    @property
    def error(self):
        return self.json["error"]


@dataclass
class Frame:
    id: str | None = None
    event: str | None = None
    data: object = None
    comment: str | None = None


class Stream:
    def __init__(self, response):
        self.response = response

    async def frame(self):
        """The next frame of any kind, or None once the stream has ended."""
        async with asyncio.timeout(30):
            block = await self.response.content.readuntil(b"\n\n")
        fields = dict(line.partition(": ")[::2] for line in block.decode().split("\n") if line)
        data = json.loads(fields["data"]) if "data" in fields else None
        if data is not None:
            document().check_event(self.response.url.path, data)
        return Frame(fields.get("id"), fields.get("event"), data, fields.get("")) if block else None

    async def data(self, **wanted):
        """The next frame's data that has these fields."""
        while True:
            frame = await self.frame()
            assert frame, "the stream ended"
            if frame.data is not None and wanted.items() <= frame.data.items():
                return frame.data


class Api:
    """Checks every answer against the OpenAPI document. Turn `checks_answers` off for a server of an older release."""

    def __init__(self, http, url, key=None, checks_answers=True):
        self.http, self.url, self.key, self.checks_answers = http, url, key, checks_answers

    def with_key(self, key):
        return Api(self.http, self.url, key, self.checks_answers)

    def at(self, url):
        return Api(self.http, url, self.key)

    async def call(self, method, path, body=None, *, headers=None, **options):
        async with self._open(method, path, headers, json=body, **options) as response:
            answer = Answer(response.status, await response.text(errors="replace"), response.headers)
        if self.checks_answers:
            content_type = answer.headers.get("Content-Type")
            document().check_answer(method, response.url.path, answer.status, content_type, answer.text)
        return answer

    async def get(self, path, **params):
        return (await self.call("GET", path, params=params)).data

    async def post(self, path, body=None):
        return (await self.call("POST", path, body)).data

    async def put(self, path, body=None):
        return (await self.call("PUT", path, body)).data

    async def patch(self, path, body=None):
        return (await self.call("PATCH", path, body)).data

    async def delete(self, path):
        return (await self.call("DELETE", path)).data

    @asynccontextmanager
    async def stream(self, path, *, headers=None, **params):
        async with self._open("GET", path, headers, params=params) as response:
            assert response.status == 200, await response.text()
            yield Stream(response)

    async def add_agent(self, uid="agent", **fields):
        """A client with the agent's key, and with `uid` and `uuid`."""
        made = await self.post("/api/v1/agents", {"uid": uid, **fields})
        agent = self.with_key(made["api_key"])
        agent.uid, agent.uuid = made["agent"]["uid"], made["agent"]["uuid"]
        return agent

    async def add_user(self, name="Member", role="member"):
        made = await self.post("/api/v1/users", {"name": name, "role": role})
        user = self.with_key(made["api_key"])
        user.uuid = made["user"]["uuid"]
        return user

    async def bind(self, adapter="web", name="chat", agent="agent", **fields):
        """Messages do not wait to settle unless `settle_ms` is given."""
        path = f"/api/v1/agents/{agent}/signal-bindings/{adapter}/{name}"
        return (await self.put(path, {"settle_ms": 0, **fields}))["signal_binding"]

    async def signal(self, fact, binding="chat", agent="agent"):
        return await self.post(f"/api/v1/agents/{agent}/signals/{binding}", fact)

    async def turn(self, uuid, status=None):
        """The turn, once it has `status`."""

        async def reached():
            turn = (await self.get(f"/api/v1/turns/{uuid}"))["turn"]
            return turn if status in (None, turn["status"]) else None

        return await until(reached, timeout_s=60)

    async def outbox(self, count=0, status="sent"):
        """The rows with `status`, oldest first, once there are at least `count`."""

        async def enough():
            rows = (await self.get("/api/v1/outbox", status=status, limit=500))["outbox"]
            return [rows[::-1]] if len(rows) >= count else None

        return (await until(enough, timeout_s=60))[0]

    def _open(self, method, path, headers, **options):
        bearer = {"Authorization": f"Bearer {self.key}"} if self.key else {}
        url = path if path.startswith("http") else self.url + path
        return self.http.request(method, url, headers=bearer | (headers or {}), allow_redirects=False, **options)


def message(text="hello", *, channel="c1", kind="im_group", reply_mode="entry", author=None, event_id=None, **entry):
    """An `entry` fact, by default addressed to the agent by a trusted person. `entry` overrides its fields."""
    number = next(_numbers)
    author = {"id": "u1", "name": "Sam", "trusted": True} | (author or {})
    return {
        "kind": "entry",
        "source_event_id": event_id or f"e{number}",
        "channel": {"id": channel, "kind": kind, "reply_mode": reply_mode},
        "entry": {"id": f"m{number}", "text": text, "addressed": True, "author": author} | entry,
    }


def direct_message(text="hello", **fields):
    return message(text, **{"kind": "im_dm", "reply_mode": "channel"} | fields)


def alert(text="The disk is full", *, group="disk", channel="alerts", **entry):
    """A machine's event. Each group has a session."""
    return message(text, channel=channel, kind="alert_stream", reply_mode="none", thread_id=group, **entry)


def about(kind, entry_id, *, channel="c1", event_id=None, **fields):
    """A fact of another kind, about an entry."""
    event_id = event_id or f"e{next(_numbers)}"
    return {"kind": kind, "source_event_id": event_id, "channel": {"id": channel}, "entry": {"id": entry_id}, **fields}
