"""A `Team` on a running server, reached with clients that share no code with Wakeline."""

import asyncio
from contextlib import asynccontextmanager

import httpx2
import pytest
from mcp import Client
from mcp.client.streamable_http import streamable_http_client

from tests.support.openapi import document
from tests.support.waiting import until
from tests.workspace.board.support import Team
from wakeline.workspace.identity.credentials import issue

WAIT_S = 60


class Api:
    def __init__(self, office, headers):
        self.office, self.headers = office, headers

    async def request(self, method, path, body=None, **options):
        url = self.office.url + path
        response = await self.office.http.request(method, url, json=body, headers=self.headers, **options)
        content_type = response.headers.get("Content-Type")
        document().check_answer(method, response.url.path, response.status_code, content_type, response.text)
        return response

    async def data(self, method, path, body=None):
        response = await self.request(method, path, body)
        assert response.status_code == 200, response.text
        return response.json()["data"]

    async def refusal(self, method, path, body=None):
        response = await self.request(method, path, body)
        return response.status_code, response.json()["error"]["message"]


class Tools:
    def __init__(self, client):
        self.client = client

    async def data(self, tool, **arguments):
        result = await self.client.call_tool(tool, arguments)
        assert not result.is_error, result.content
        return result.structured_content

    async def error(self, tool, **arguments):
        result = await self.client.call_tool(tool, arguments)
        assert result.is_error, result.content
        return result.content[0].text


class Listener:
    def __init__(self, source):
        self.response, self.events, self.last_id = source.response, aiter(source), None

    async def advance(self):
        """The next event, or an `id:` without data."""
        async with asyncio.timeout(WAIT_S):
            event = await anext(self.events)
        self.last_id = event.id
        return event

    async def next(self):
        while not (event := await self.advance()).data:
            pass
        return event


class Office(Team):
    @classmethod
    async def open(cls, server, http):
        office = await cls.create(server.services.store)
        office.url, office.http = server.url, http
        return office

    def _populate(self, tx):
        super()._populate(tx)
        callers = (self.admin, self.member, self.bot, self.other_bot)
        self.keys = {caller.id: issue(tx, "key", caller.type, caller.id).token for caller in callers}

    def headers(self, who):
        """`who` is a caller, a token, or None for nobody."""
        return {"Authorization": f"Bearer {who if isinstance(who, str) else self.keys[who.id]}"} if who else {}

    def api(self, who):
        return Api(self, self.headers(who))

    @asynccontextmanager
    async def listen(self, who, path="/api/events", last_id=None):
        headers = self.headers(who) | ({"Last-Event-ID": last_id} if last_id else {})
        async with self.http.sse(self.url + path, headers=headers) as source:
            listener = Listener(source)
            try:
                listener.opening = await listener.advance()
                yield listener
            finally:
                await listener.events.aclose()

    @asynccontextmanager
    async def mcp(self, who, **options):
        async with (
            new_http(headers=self.headers(who)) as http,
            Client(streamable_http_client(f"{self.url}/api/mcp", http_client=http), **options) as client,
        ):
            yield Tools(client)

    @asynccontextmanager
    async def turn_of(self, agent):
        """Claims the agent's oldest pending turn, as a daemon would, and gives its token."""
        api = self.api(agent)
        async with self.listen(agent, "/api/events/notifications?clientType=test&host=h&cwd=c&startedAt=1") as stream:
            connection = (await stream.next()).json()["connectionUuid"]

            async def due():
                return (await api.data("GET", f"/api/daemon/pending-turns?connectionUuid={connection}"))["turns"]

            turn = (await until(due))[0]
            ids = {"connectionUuid": connection, "sessionId": turn["sessionId"], "turnUuid": turn["turnUuid"]}
            claim = ids | {"admissionUuid": "admission", "status": "running"}
            yield (await api.data("POST", "/api/daemon/turn-advance", claim))["turnToken"]


def new_http(**options):
    # There is no TLS here, and loading certificates is slow.
    return httpx2.AsyncClient(timeout=WAIT_S, trust_env=False, verify=False, **options)


@pytest.fixture
async def office(server):
    async with new_http() as http:
        yield await Office.open(server, http)
