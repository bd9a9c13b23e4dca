"""Shows a draft as a Slack stream, or as an edited message where there can be no stream."""

from dataclasses import replace
from typing import Any

from wakeline.adapters.api import Draft, Drafter, DraftExpired, DraftStopped, MessageDrafter, Send, Sent
from wakeline.adapters.slack.client import Refused
from wakeline.adapters.slack.markdown import to_slack
from wakeline.adapters.slack.outbound import Outbound, marker
from wakeline.adapters.slack.streams import Streams, can_stream


def choose_drafter(draft: Draft, streams: Streams, outbound: Outbound, editing: MessageDrafter) -> Drafter:
    if draft.handle is None:
        streamed = can_stream(draft.channel_id, _thread_of(draft), draft.recipient_id)
    else:
        streamed = isinstance(draft.handle, dict)
    return StreamDrafter(streams, outbound, editing) if streamed else editing


class StreamDrafter(Drafter):
    """The handle is `{"stream": ts}`."""

    append_only = True
    # Each minute, a workspace may start 20 streams and append 100 times. The task display needs some of both.
    account_interval_s = 0.8
    start_interval_s = 4
    lifetime_s = 270  # Slack ends a stream after about five minutes.

    def __init__(self, streams: Streams, outbound: Outbound, editing: MessageDrafter) -> None:
        self._streams = streams
        self._outbound = outbound
        self._editing = editing

    async def show(self, draft: Draft) -> Any:
        if draft.handle is None:
            text = to_slack(draft.text)
            ts = await self._streams.start(draft.channel_id, _thread_of(draft), draft.recipient_id, markdown_text=text)
            return {"stream": ts} if ts else await self._editing.show(draft)
        added = _added(draft.shown, draft.text)
        if added is None:
            raise DraftExpired("The text no longer extends the stream")
        try:
            if added:
                await self._streams.append(draft.channel_id, draft.handle["stream"], markdown_text=added)
        except Refused as error:
            if error.code == "stopped_by_user":
                raise DraftStopped(str(error)) from None
            if error.code in ("message_not_in_streaming_state", "message_not_found"):
                raise DraftExpired(str(error)) from None
            raise
        return None

    async def finish(self, draft: Draft, send: Send) -> Sent:
        ts, added = draft.handle["stream"], _added(draft.shown, send.text)
        stopped = await self._streams.stop(draft.channel_id, ts, markdown_text=added or None, metadata=marker(send))
        if added is None or not stopped:
            await self._outbound.send(replace(send, operation="edit", target_entry_id=ts))
        return Sent(ts)

    async def clear(self, draft: Draft) -> None:
        await self._editing.clear(replace(draft, handle=draft.handle["stream"]))

    async def find(self, draft: Draft) -> Any:
        if posted := await self._editing.find(draft):
            return posted
        ts = await self._streams.find(draft.channel_id, _thread_of(draft), draft.started_at, shows_tasks=False)
        return {"stream": ts} if ts else None


def _thread_of(draft: Draft) -> str | None:
    return draft.thread_id or draft.reply_to_entry_id


def _added(shown: str | None, text: str) -> str | None:
    """What `text` adds to the stream, or None if it does not extend it. A broadcast could span two appends."""
    before, whole = to_slack(shown or ""), to_slack(text)
    return whole[len(before) :] if shown is not None and whole.startswith(before) else None
