import hmac
import json
import uuid

from aiohttp import web

from wakeline.testing.conformance import AdapterConformance
from wakeline.testing.provider import Delivered, FakeProvider

TOKEN, SECRET = "made-up-token", "made-up-secret"
FAULT_STATUS = {"rate_limit": 429, "permanent": 400, "bad_credentials": 401}


class FakePager(FakeProvider):
    adapter_id = "pager"
    transports = ("webhook",)

    def routes(self):
        return [web.post("/messages", self._create)]

    def config(self):
        return {"api_url": self.url, "token": TOKEN, "signing_secret": SECRET}

    async def say(self, text):
        page = {"id": uuid.uuid4().hex, "sender": "ada", "text": text}

        async def deliver():
            assert await self._post(page, SECRET) == 204

        await deliver()
        return deliver

    async def forge(self, text):
        return await self._post({"id": "1", "sender": "ada", "text": text}, "a guess")

    async def _post(self, page, secret):
        body = json.dumps(page).encode()
        headers = {"Pager-Signature": hmac.new(secret.encode(), body, "sha256").hexdigest()}
        async with self.http.post(self.webhook_urls["events"], data=body, headers=headers) as response:
            return response.status

    async def _create(self, request):
        message, key, fault = await request.json(), request.headers["Idempotency-Key"], self.next_fault()
        if request.headers.get("Authorization") != f"Bearer {TOKEN}":
            return web.Response(status=401)
        if fault in FAULT_STATUS:
            return web.Response(status=FAULT_STATUS[fault], headers={"Retry-After": str(self.retry_after_s)})
        if len(message["text"]) > 500:
            return web.Response(status=400)
        if all(earlier.id != key for earlier in self.delivered):
            await self.accept(Delivered(key, message["to"], message["text"]))
        return self.reset(request) if fault == "reset_after_accept" else web.json_response({"id": key})


class TestPager(AdapterConformance):
    fake = FakePager
