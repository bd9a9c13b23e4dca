"""Calls become entries; replies become signed calls."""

import hashlib
import io
import json
import secrets
from datetime import UTC, datetime
from typing import Any

from wakeline.adapters.api import (
    MAX_ID_LENGTH,
    Account,
    Adapter,
    Author,
    BadRequest,
    Capabilities,
    Channel,
    Context,
    DoorRequest,
    Entry,
    Fact,
    Permanent,
    Send,
    Sent,
    Way,
    call,
    parse_json,
)
from wakeline.adapters.webhook.auth import Verifier
from wakeline.adapters.webhook.config import WebhookConfig
from wakeline.adapters.webhook.expressions import Expression, is_shallow

_SENDER = Author(id="webhook", name="webhook", trusted=True)


class WebhookAdapter(Adapter[WebhookConfig]):
    config_model = WebhookConfig
    capabilities = Capabilities(
        inbound=frozenset({"entry", "thread", "trust"}),
        outbound=frozenset({"post", "reply"}),
        text_limit=200_000,
        recovery="idempotency_key",
    )
    ways = (
        Way("Standard Webhooks", sets={"auth": "standard"}, generates={"secret": "whsec_"}),
        Way("A bearer token (Alertmanager, curl)", sets={"auth": "bearer"}, generates={"secret": ""}),
        Way("An HMAC (Grafana, Sentry)", needs=("header",), sets={"auth": "hmac"}, generates={"secret": ""}),
        Way("Stripe", sets={"auth": "stripe"}),
    )
    pairs_owner = False

    def __init__(self, config: WebhookConfig, context: Context) -> None:
        super().__init__(config, context)
        self.verifier = Verifier(config)
        self._id = Expression("id", config.id, context) if config.id else None
        self._thread = Expression("thread", config.thread, context) if config.thread else None
        self._channel = Channel(
            id="events", kind="webhook_endpoint", reply_mode="entry" if config.reply_url else "none"
        )

    @classmethod
    def setup_guide(cls, agent_name: str) -> str:
        return f"Whoever holds the secret can wake {agent_name}. Use the sender's own, or have one generated."

    def next_steps(self) -> str:
        return f"Have the sender POST to `{self.context.webhook_url('events')}` with `{self.config.auth}` auth."

    async def check(self) -> Account:
        return Account(name=f"webhook ({self.config.auth})")

    async def fact(self, request: DoorRequest) -> Fact:
        """The one entry that an authenticated call stands for."""
        data = _parsed(request.body)
        fields = data if isinstance(data, dict) else {}
        text, event = fields.get("text"), fields.get("type")
        if not (text and isinstance(text, str)):
            text = request.body.decode("utf-8-sig", "replace")
        body = text if data is None else data
        key = (self._id and await self._id.evaluate(body, request.headers)) or self._delivery_id(request, fields)
        thread = self._thread and await self._thread.evaluate(body, request.headers)
        entry = Entry(
            id=_bounded(key) if key else secrets.token_hex(16),
            thread_id=_bounded(thread) if thread else None,
            text=text,
            addressed=True,
            author=_SENDER,
            event=event[:MAX_ID_LENGTH] if isinstance(event, str) else None,
            data=data,
        )
        return Fact(kind="entry", source_event_id=entry.id, channel=self._channel, entry=entry)

    def _delivery_id(self, request: DoorRequest, fields: dict[str, Any]) -> str | None:
        if self.config.auth == "stripe" and isinstance(event_id := fields.get("id"), str):
            return event_id
        return request.headers.get("webhook-id") or request.headers.get("idempotency-key")

    async def send(self, send: Send) -> Sent:
        if send.operation not in self.capabilities.outbound:
            return await super().send(send)
        if not self.config.reply_url:
            raise Permanent("This webhook has no `reply_url` to send to")
        data = {
            "operation": send.operation,
            "channel_id": send.channel_id,
            "thread_id": send.thread_id,
            "reply_to_entry_id": send.reply_to_entry_id,
            "text": send.text,
        }
        body = json.dumps({"type": "reply", "data": data}).encode()
        now = datetime.now(UTC)
        headers = {
            "content-type": "application/json",
            "webhook-id": send.key,
            "webhook-timestamp": str(int(now.timestamp())),
            "webhook-signature": self.verifier.standard.sign(send.key, now, body),
        }
        response = await call(
            self.context.http, "POST", self.config.reply_url, data=io.BytesIO(body), headers=headers, needs_body=False
        )
        if not response.ok:
            raise response.failure("from `reply_url`")
        return Sent(entry_id=send.key)


def _parsed(body: bytes) -> Any:
    """None for a body that is not JSON or is nested too deeply: that one gets in as text."""
    try:
        data = parse_json(body)
    except BadRequest:
        return None
    return data if is_shallow(data, body) else None


def _bounded(name: str) -> str:
    if len(name) <= MAX_ID_LENGTH and name.isprintable():
        return name
    return "sha256:" + hashlib.sha256(name.encode(errors="surrogatepass")).hexdigest()
