"""A daemon played by hand, one protocol step at a time."""

import uuid
from contextlib import asynccontextmanager

from tests.support import drafts
from tests.support.waiting import until


class Worker:
    def __init__(self, agent, stream, registered):
        self.agent, self.stream = agent, stream
        self.uuid, self.connected_at = registered["connectionUuid"], registered["connectedAt"]

    async def pending(self, **params):
        return (await self.agent.get("/api/daemon/pending-turns", connectionUuid=self.uuid, **params))["turns"]

    def ids(self, offer):
        names = {name: offer[name] for name in ("sessionId", "turnUuid")}
        return {"connectionUuid": self.uuid, "admissionUuid": str(uuid.uuid4()), **names}

    async def advance(self, ids, status, **fields):
        return await self.agent.call("POST", "/api/daemon/turn-advance", {**ids, "status": status, **fields})

    async def claim(self, **fields):
        """Waits for a turn and claims it. The result also has the `ids` with which to finish it."""
        ids = self.ids((await until(self.pending))[0])
        return (await self.advance(ids, "running", **fields)).data | {"ids": ids}

    async def finish(self, claimed, text=None, status="ended", **fields):
        reply = {} if text is None else {"reply": {"text": text}}
        return (await self.advance(claimed["ids"], status, **reply, **fields)).data["turn"]

    async def draft(self, claimed, text):
        return await drafts.write(self.agent, claimed, text)

    async def answer(self, text=None):
        claimed = await self.claim()
        await self.finish(claimed, text)
        return claimed

    async def heartbeat(self, **fields):
        body = {"connectionUuid": self.uuid, "connectedAt": self.connected_at, **fields}
        return await self.agent.post("/api/daemon/connection-heartbeat", body)


@asynccontextmanager
async def connect(agent, host="here", **params):
    query = {"clientType": "test", "host": host, "cwd": "/", "startedAt": "2027-01-01T00:00:00Z", **params}
    async with agent.stream("/api/events/notifications", **query) as stream:
        yield Worker(agent, stream, await stream.data(type="connection_registered"))


def texts(claimed):
    return [event["data"]["entry"]["text"] for event in claimed["events"]]
