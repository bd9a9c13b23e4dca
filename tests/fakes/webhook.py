"""A system that calls a webhook endpoint and receives its replies, by the Standard Webhooks rules."""

import base64
import hmac
import json
import time
import uuid

from aiohttp import web

from wakeline.testing.provider import Delivered, FakeProvider
from wakeline.testing.visibility import Sample

KEY = b"a made-up key for the fake sender"
SECRET = "whsec_" + base64.b64encode(KEY).decode()


def signed(body, delivery_id, *, key=KEY, at=None):
    at = int(time.time()) if at is None else at
    digest = hmac.digest(key, f"{delivery_id}.{at}.".encode() + body, "sha256")
    signature = "v1," + base64.b64encode(digest).decode()
    return {"webhook-id": delivery_id, "webhook-timestamp": str(at), "webhook-signature": signature}


class FakeWebhook(FakeProvider):
    adapter_id = "webhook"
    transports = ("webhook",)

    def __init__(self, transport=None):
        super().__init__(transport)
        self.replies = []
        """The body of each reply that was accepted."""

    def routes(self):
        return [web.post("/replies", self._receive)]

    def config(self):
        return {"secret": SECRET, "reply_url": f"{self.url}/replies"}

    async def post(self, body, delivery_id, key=KEY):
        headers = signed(body, delivery_id, key=key) | {"content-type": "application/json"}
        async with self.http.post(self.webhook_urls["events"], data=body, headers=headers) as response:
            return response.status

    async def say(self, text):
        body, delivery_id = json.dumps({"type": "message", "text": text}).encode(), f"msg_{uuid.uuid4().hex}"

        async def deliver():
            status = await self.post(body, delivery_id)
            assert 200 <= status < 300, f"The door answered {status}"

        await deliver()
        return deliver

    def samples(self):
        alert = {"status": "firing", "alerts": [{"labels": {"host": "db-2"}, "summary": "Disk is «full»\nagain"}]}
        return [
            Sample("an alert", alert),
            Sample("text beside other fields", {"type": "mail.received", "text": "See below", "subject": "Invoice 7"}),
            Sample("a list", [{"event": "bounce", "reason": "No such mailbox"}]),
        ]

    async def deliver_sample(self, sample):
        assert await self.post(json.dumps(sample.payload, ensure_ascii=False).encode(), uuid.uuid4().hex) == 200

    async def forge(self, text):
        return await self.post(json.dumps({"text": text}).encode(), "msg_forged", key=b"another key")

    async def _receive(self, request):
        body, delivery_id = await request.read(), request.headers["webhook-id"]
        at = int(request.headers["webhook-timestamp"])
        expected = signed(body, delivery_id, at=at)["webhook-signature"]
        if expected not in request.headers["webhook-signature"].split() or abs(time.time() - at) > 300:
            return web.Response(status=401)
        if any(message.id == delivery_id for message in self.delivered):
            return web.Response(status=204)
        fault = self.next_fault()
        if fault == "rate_limit":
            return web.Response(status=429, headers={"Retry-After": str(self.retry_after_s)})
        if fault in ("permanent", "bad_credentials"):
            return web.Response(status=400 if fault == "permanent" else 401)
        self.replies.append(json.loads(body))
        data = self.replies[-1]["data"]
        await self.accept(Delivered(delivery_id, data["channel_id"], data["text"], data["thread_id"]))
        return self.reset(request) if fault else web.Response(status=204)
