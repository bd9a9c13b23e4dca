"""Posts replies to the config's `reply_url`, signed as Standard Webhooks."""

import io
import json
from datetime import UTC, datetime

from wakeline.adapters.api import Context, Permanent, Send, Sent
from wakeline.adapters.webhook.auth import Verifier
from wakeline.adapters.webhook.config import WebhookConfig


class Outbound:
    def __init__(self, config: WebhookConfig, context: Context, verifier: Verifier) -> None:
        self._config = config
        self._context = context
        self._verifier = verifier

    async def send(self, send: Send) -> Sent:
        if not self._config.reply_url:
            raise Permanent("This webhook has no `reply_url` to send to")
        from wakeline.adapters.api import call  # It loads aiohttp, which a webhook without replies does not need.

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
            "webhook-signature": self._verifier.standard.sign(send.key, now, body),
        }
        response = await call(
            self._context.http, "POST", self._config.reply_url, data=io.BytesIO(body), headers=headers, needs_body=False
        )
        if not response.ok:
            raise response.failure("from `reply_url`")
        return Sent(entry_id=send.key)
