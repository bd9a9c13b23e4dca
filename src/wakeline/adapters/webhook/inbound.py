"""Translates an authenticated webhook request into a fact."""

import hashlib
import json
import secrets
from typing import Any

from wakeline.adapters.api import (
    MAX_ID_LENGTH,
    Author,
    BadRequest,
    Channel,
    Context,
    DoorRequest,
    Entry,
    Fact,
    body_as_text,
    nested_deeper_than,
    parse_json,
)
from wakeline.adapters.webhook import senders
from wakeline.adapters.webhook.auth import standard_headers
from wakeline.adapters.webhook.config import WebhookConfig
from wakeline.adapters.webhook.expressions import MAX_DEPTH, Expression
from wakeline.adapters.webhook.preset_events import PresetEvent, read_event


class Inbound:
    def __init__(self, config: WebhookConfig, context: Context) -> None:
        self._config = config
        self._preset = config.sender()
        self._author = Author(id="webhook", name=self._preset.label if self._preset else "webhook", trusted=True)
        self._id = Expression("id", config.id, context) if config.id else None
        self._thread = Expression("thread", config.thread, context) if config.thread else None
        self._channel = Channel(
            id="events", kind="webhook_endpoint", reply_mode="entry" if config.reply_url else "none"
        )

    async def fact(self, request: DoorRequest) -> Fact:
        """The one entry that an authenticated call stands for."""
        data = _parsed(request.body)
        fields = data if isinstance(data, dict) else {}
        text, event = fields.get("text"), fields.get("type") or senders.event_name(request.headers)
        encoding = None
        if not (text and isinstance(text, str)):
            text, encoding = body_as_text(request.body)
        body = text if data is None else data
        if encoding == "base64" and data is None:
            data = {"body_encoding": encoding, "body_size": len(request.body)}
        elif encoding == "base64":  # JSON in UTF-16 or UTF-32 was parsed whole, so it can be shown as text.
            text = json.dumps(data, ensure_ascii=False)
        own_key = self._id and await self._id.evaluate(body, request.headers)
        key = own_key or self._delivery_id(request, fields)
        thread = self._thread and await self._thread.evaluate(body, request.headers)
        entry = Entry(
            id=_safe_id(key) if key else secrets.token_hex(16),
            thread_id=_safe_id(thread) if thread else None,
            text=text,
            addressed=True,
            author=self._author,
            event=event[:MAX_ID_LENGTH] if isinstance(event, str) else None,
            data=data,
        )
        if self._preset and (known := read_event(self._preset, fields, request.headers)):
            if own_key:
                known.incident.version = None
            elif not known.incident.version and (self._preset.resends_have_new_ids or not key):
                known.incident.version = hashlib.sha256(request.body).hexdigest()
            _describe(entry, known)
        return Fact(kind="entry", source_event_id=entry.id, channel=self._channel, entry=entry)

    def _delivery_id(self, request: DoorRequest, fields: dict[str, Any]) -> str | None:
        if self._config.auth == "standard":
            return standard_headers(request.headers)["webhook-id"]  # Only this id is signed.
        return senders.delivery_id(self._config.header_name(), request.headers, fields)


def _describe(entry: Entry, known: PresetEvent) -> None:
    """The config's own `thread` goes before the preset's grouping."""
    entry.text, entry.incident = known.title, known.incident
    entry.event = known.name[:MAX_ID_LENGTH] if known.name else entry.event
    entry.thread_id = entry.incident.key = entry.thread_id or _safe_id(known.incident.key)


def _parsed(body: bytes) -> Any:
    """None for a body that is not JSON or is nested too deeply: that one gets in as text."""
    try:
        data = parse_json(body)
    except BadRequest:
        return None
    return None if nested_deeper_than(data, MAX_DEPTH) else data


def _safe_id(name: str) -> str:
    if len(name) <= MAX_ID_LENGTH and name.isprintable():
        return name
    return "sha256:" + hashlib.sha256(name.encode(errors="surrogatepass")).hexdigest()
