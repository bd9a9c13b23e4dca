"""Turns WeCom's messages and button presses into facts."""

from datetime import UTC, datetime
from typing import Any

from wakeline.adapters.api import Action, Channel, Context, Entry, EntryRef, Fact, Text, shaped
from wakeline.adapters.wecom import cards
from wakeline.adapters.wecom.chats import author_of, channel_of, route_answering
from wakeline.adapters.wecom.content import quoted_parts, read_parts
from wakeline.adapters.wecom.files import IncomingFiles
from wakeline.adapters.wecom.payloads import Callback, Frame, Press


def is_eviction(frame: Frame) -> bool:
    match frame.body:
        case {"event": {"eventtype": "disconnected_event"}}:
            return True
    return False


class Inbound:
    def __init__(self, context: Context) -> None:
        self._context = context

    async def ingest(self, frame: Frame) -> dict[str, Any] | None:
        """For a press that answered its card, returns the change that shows so."""
        callback = shaped(frame.body, Callback)
        if frame.cmd == "aibot_msg_callback":
            await self._ingest_message(frame, callback)
        elif (event := callback.event) and event.eventtype == "template_card_event":
            return await self._ingest_press(callback, event.template_card_event or event)
        return None

    async def _ingest_message(self, frame: Frame, callback: Callback) -> None:
        channel = channel_of(callback)
        channel.route = route_answering(frame.headers.req_id)
        files = IncomingFiles(EntryRef(channel.id, callback.msgid))
        parts = read_parts(frame.body, files.attach)
        entry = Entry(
            id=callback.msgid,
            text="\n".join(part.text for part in parts if isinstance(part, Text)).strip(),
            content=[*quoted_parts(callback.quote, files.attach), *(it for it in parts if not isinstance(it, Text))],
            # In a group, WeCom delivers only the messages that mention the bot.
            addressed=channel.kind == "im_group",
            author=author_of(callback.sender),
            provider_time=datetime.fromtimestamp(callback.create_time, UTC) if callback.create_time else None,
        )
        await files.save(self._context)
        await self._context.ingest([Fact(kind="entry", source_event_id=callback.msgid, channel=channel, entry=entry)])

    async def _ingest_press(self, callback: Callback, press: Press) -> dict[str, Any] | None:
        if not (press.task_id and (pressed := cards.read_press(press))):
            return None
        (card_id, option), actor = pressed, author_of(callback.sender)
        fact = Fact(
            kind="action",
            source_event_id=callback.msgid,
            channel=Channel(id=channel_of(callback).id),
            entry=Entry(id=press.task_id),
            action=Action(id=card_id, actor_id=actor.id, value=option.value, trusted=actor.trusted),
        )
        [outcome] = await self._context.ingest([fact])
        return cards.answered(press.task_id, option) if outcome.status == "accepted" else None
