"""Shows a draft: as Teams' own stream in a personal chat, and as an edited message elsewhere."""

from contextlib import suppress
from datetime import UTC, datetime
from typing import Any

from cachetools import TTLCache

from wakeline.adapters.api import (
    Draft,
    Drafter,
    DraftExpired,
    DraftStopped,
    MessageDrafter,
    Permanent,
    Retryable,
    Send,
    Sent,
    converted,
)
from wakeline.adapters.teams import markdown
from wakeline.adapters.teams.client import Connector, Refused

# Teams allows 1,800 calls an hour in a conversation, and 50 a second for a bot in a tenant. Replies need some too.
EDIT_INTERVAL_S = 2.5
ACCOUNT_INTERVAL_S = 0.04
# Teams allows one update a second. The margin is for calls that take unequal times to arrive.
_STREAM_INTERVAL_S = 1.2
# Microsoft documents both times. The adapter learns of the real one from a refusal.
_SHORTEST_LIFETIME_S, _LONGEST_LIFETIME_S = 120, 600
# Stop sends no event: it shows only when the next update is refused.
_CHECK_FOR_STOP_S = 4

StreamedTexts = TTLCache[str, str]


def streamed_texts() -> StreamedTexts:
    """A place for each open stream's last text. Teams closes a stream only with a text that extends it."""
    return TTLCache(1000, _LONGEST_LIFETIME_S)


class _StreamOver(Permanent):
    """The stream has expired or was finished, and has left a message that can be edited."""


class StreamDrafter(Drafter):
    """The handle is `{"stream": id}`, or an entry id if Teams refused to start a stream."""

    append_only = True
    one_per_channel = True
    account_interval_s = start_interval_s = ACCOUNT_INTERVAL_S

    def __init__(self, connector: Connector, by_edits: MessageDrafter, texts: StreamedTexts, draft: Draft) -> None:
        self._connector = connector
        self._by_edits = by_edits
        self._texts = texts
        # An update of an expired stream takes two calls.
        may_have_expired = _age_s(draft) > _SHORTEST_LIFETIME_S
        self.interval_s = 2 * EDIT_INTERVAL_S if may_have_expired else _STREAM_INTERVAL_S
        self.refresh_s = None if may_have_expired else _CHECK_FOR_STOP_S

    async def show(self, draft: Draft) -> Any:
        text = await converted(markdown.settled_beginning, draft.text)
        # A stream needs a text, and an informative one does not become part of the message.
        info = {"streamType": "streaming" if text else "informative", "streamSequence": draft.sequence}
        try:
            stream_id = await self._post(draft, "typing", text or "…", info)
        except _StreamOver:
            await self._edit(draft, await converted(markdown.to_teams, draft.text))
            return None
        except Refused as refusal:
            if draft.handle is None:
                return await self._by_edits.show(draft)
            raise DraftExpired(str(refusal)) from None
        if stream_id is None:
            return None
        self._texts[stream_id] = text
        return {"stream": stream_id}

    async def finish(self, draft: Draft, send: Send) -> Sent | None:
        reply = await converted(markdown.to_teams, send.text)
        shown = await converted(markdown.settled_beginning, draft.shown or "")
        closing: str | None = reply if reply.startswith(shown) else shown
        try:
            await self._post(draft, "message", closing or reply, {"streamType": "final"})
        except _StreamOver:
            closing = None
        self._texts.pop(draft.handle["stream"], None)
        if closing != reply:
            await self._edit(draft, reply)
        return Sent(draft.handle["stream"])

    async def clear(self, draft: Draft) -> None:
        stream_id = draft.handle["stream"]
        if (shown := self._texts.get(stream_id)) is not None:
            with suppress(Permanent):
                await self._post(draft, "message", shown or "…", {"streamType": "final"})
            self._texts.pop(stream_id, None)
        try:
            await self._connector.request("DELETE", self._url(draft, stream_id))
        except Refused as refusal:
            # Only the instance that wrote a stream can close it. Any other may have to wait for it to expire.
            if refusal.status != 404 and shown is None and _age_s(draft) < _LONGEST_LIFETIME_S:
                raise Retryable(str(refusal)) from None
            raise

    async def _post(self, draft: Draft, activity_type: str, text: str, info: dict[str, Any]) -> str | None:
        """Returns the stream's id, if it has one."""
        stream_id: str | None = draft.handle["stream"] if draft.handle else None
        entity = {"type": "streaminfo", **info, **({"streamId": stream_id} if stream_id else {})}
        activity = {"type": activity_type, "textFormat": "markdown", "text": text, "entities": [entity]}
        try:
            response = await self._connector.request("POST", self._url(draft), json=activity)
        except Refused as refusal:
            # Teams gives every end of a stream the same status and code, so only the message tells them apart.
            reason = refusal.reason.lower() if stream_id and refusal.code == "ContentStreamNotAllowed" else ""
            if "cancel" in reason:
                raise DraftStopped(str(refusal)) from None
            if "streaming time" in reason or "completed" in reason:
                raise _StreamOver(str(refusal)) from None
            raise
        match response.json():
            case {"id": str(new_id)} if new_id:
                return stream_id or new_id
        return stream_id

    async def _edit(self, draft: Draft, text: str) -> None:
        stream_id = draft.handle["stream"]
        activity = {"type": "message", "id": stream_id, "textFormat": "markdown", "text": text}
        await self._connector.request("PUT", self._url(draft, stream_id), json=activity)

    def _url(self, draft: Draft, *segments: str) -> str:
        service_url = draft.route.get("service_url")
        return self._connector.conversation_url(service_url, draft.channel_id, "activities", *segments)


def _age_s(draft: Draft) -> float:
    return (datetime.now(UTC) - draft.started_at).total_seconds()
