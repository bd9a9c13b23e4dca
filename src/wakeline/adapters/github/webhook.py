"""Verifies and ingests deliveries from a repository's, an organisation's or an App's webhook."""

import hashlib
import hmac
import re

from wakeline.adapters.api import BadRequest, DoorRequest, DoorResponse, Handler, Unauthorized, parse_json, same_secret
from wakeline.adapters.github.adapter import GitHubAdapter
from wakeline.adapters.github.hints import changed_refs, is_reported_by_watch
from wakeline.adapters.github.inbound import Event

_HEADER_VALUE = re.compile(r"[\w-]{1,100}")


class GitHubHandler(Handler[GitHubAdapter]):
    adapter_id = "github"
    kinds = frozenset({"events"})
    large_bodies = True

    async def handle(self, adapter: GitHubAdapter, request: DoorRequest) -> DoorResponse:
        digest = hmac.digest(adapter.config.webhook_secret.get_secret_value().encode(), request.body, "sha256")
        if not same_secret(request.headers.get("x-hub-signature-256", ""), f"sha256={digest.hex()}"):
            raise Unauthorized("X-Hub-Signature-256 is missing or wrong; check the webhook's secret")
        name = request.headers.get("x-github-event", "")
        delivery_id = request.headers.get("x-github-delivery") or hashlib.sha256(request.body).hexdigest()
        if not (_HEADER_VALUE.fullmatch(name) and _HEADER_VALUE.fullmatch(delivery_id)):
            raise BadRequest("X-GitHub-Event must name the event, and X-GitHub-Delivery must be its id")
        is_form = request.body.startswith(b"payload=")
        event = Event.of(delivery_id, name, parse_json(request.form().get("payload", "") if is_form else request.body))
        await adapter.redelivery.note_hook(request.headers, event.payload)
        if (refs := changed_refs(event)) and (repository := event.payload.repository):
            is_watched = await adapter.context.recheck_pull_requests(repository.full_name, refs)
            if is_watched and is_reported_by_watch(event):
                return DoorResponse()
        if fact := await adapter.inbound.fact(event):
            await adapter.context.ingest([fact])
        return DoorResponse()
