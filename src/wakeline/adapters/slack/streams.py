"""Slack's streamed messages, which drafts and the task display share."""

from datetime import datetime
from typing import Any

from wakeline.adapters.api import UnknownOutcome
from wakeline.adapters.slack.client import Client, Refused
from wakeline.adapters.slack.directory import Directory

_CLOCK_SKEW_S = 300


class Streams:
    def __init__(self, client: Client, directory: Directory) -> None:
        self._client = client
        self._directory = directory

    async def start(self, channel: str, thread: str | None, recipient: str | None, **content: Any) -> str | None:
        """Returns the message's `ts`, or None if Slack allows no stream here."""
        if not can_stream(channel, thread, recipient):
            return None
        if recipient:
            content |= {"recipient_user_id": recipient, "recipient_team_id": (await self._directory.identity()).team_id}
        try:
            answer = await self._client.write("chat.startStream", channel=channel, thread_ts=thread, **content)
        except Refused:
            return None
        if not answer.get("ts"):
            raise UnknownOutcome("Slack gave the stream no id")
        return str(answer["ts"])

    async def append(self, channel: str, ts: str | None, **content: Any) -> None:
        await self._client.write("chat.appendStream", channel=channel, ts=ts, **content)

    async def stop(self, channel: str, ts: str | None, **content: Any) -> bool:
        """Returns False if Slack refused, as when the stream had ended. `content` was then not added."""
        try:
            await self._client.write("chat.stopStream", channel=channel, ts=ts, **content)
        except Refused:
            return False
        return True

    async def find(self, channel: str, thread: str | None, started_at: datetime, *, shows_tasks: bool) -> str | None:
        """The app's open stream that began nearest to `started_at`. An open stream can carry no marker."""
        if thread is None:
            return None
        me, started = await self._directory.identity(), started_at.timestamp()
        unfinished = [
            message.ts
            async for message in self._client.history(channel, thread, started - _CLOCK_SKEW_S)
            if me.wrote(message.user, message.bot_id)
            and message.streaming_state == "in_progress"
            and shows_tasks == any(block.get("type") == "plan" for block in message.blocks)
        ]
        return min(unfinished, key=lambda ts: abs(float(ts) - started), default=None)


def can_stream(channel: str, thread: str | None, recipient: str | None) -> bool:
    """A stream is a reply in a thread. Outside a direct message it also needs a recipient."""
    return bool(thread and (recipient or channel.startswith("D")))
