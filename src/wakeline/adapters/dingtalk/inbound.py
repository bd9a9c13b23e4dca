"""Turns DingTalk's messages and button presses into facts."""

import secrets
from datetime import UTC, datetime
from typing import Any

from wakeline.adapters.api import Action, Author, Channel, Context, Entry, EntryRef, Fact, parse_frame, shaped
from wakeline.adapters.dingtalk import cards
from wakeline.adapters.dingtalk.chats import SESSION_ENTRY, SESSION_SECRET, direct_chat
from wakeline.adapters.dingtalk.content import quoted_parts, read_content
from wakeline.adapters.dingtalk.payloads import MESSAGES_TOPIC, PRESSES_TOPIC, Message, Press, Pressed

_GROUP = "2"
_CORP_KEY = "corp_id"


class Inbound:
    def __init__(self, context: Context) -> None:
        self._context = context
        self._saved_corp_id: str | None = None

    async def ingest(self, topic: str, payload: Any) -> object:
        """Returns the `response` for the acknowledgement."""
        if topic == MESSAGES_TOPIC:
            await self._ingest_message(shaped(payload, Message, strict=False))
        elif topic == PRESSES_TOPIC:
            return await self._ingest_press(shaped(payload, Press))
        return None

    async def _ingest_message(self, message: Message) -> None:
        if message.chatbot_corp_id and message.chatbot_corp_id != self._saved_corp_id:
            # A press does not name the robot's organisation, so it is remembered from messages.
            await self._context.save(_CORP_KEY, message.chatbot_corp_id)
            self._saved_corp_id = message.chatbot_corp_id
        author = _author(message)
        if message.conversation_type == _GROUP:
            name = message.conversation_title
            channel = Channel(id=message.conversation_id, kind="im_group", reply_mode="channel", name=name)
        else:
            channel = direct_chat(author.id)
            if not author.trusted and message.session_webhook:
                channel.route = {SESSION_ENTRY: message.msg_id}
                session = [message.session_webhook, message.session_webhook_expired_time / 1000]
                await self._context.save_secret(SESSION_SECRET, session, of=EntryRef(channel.id, message.msg_id))
        # A copy comes in a frame with a new id, so only the message's own id shows that it is one.
        fact = Fact(kind="entry", source_event_id=message.msg_id, channel=channel, entry=_entry(message, author))
        await self._context.ingest([fact])

    async def _ingest_press(self, press: Press) -> object:
        button_id = shaped(parse_frame(press.content), Pressed).card_private_data.action_ids[0]
        card_id, option = cards.read_press(press.out_track_id, button_id)
        is_member = bool(press.corp_id) and press.corp_id == await self._context.load(_CORP_KEY)
        actor_id = press.user_id if is_member else f"{press.corp_id}:{press.user_id}"
        fact = Fact(
            kind="action",
            # A press has no id. The gateway knows a repeated answer to a card without one.
            source_event_id=secrets.token_hex(12),
            channel=Channel(id=press.space_id or direct_chat(actor_id).id),
            entry=Entry(id=press.out_track_id),
            action=Action(id=card_id, actor_id=actor_id, value=option.value, trusted=is_member),
        )
        [outcome] = await self._context.ingest([fact])
        return cards.answered(option) if outcome.status == "accepted" else {}


def _author(message: Message) -> Author:
    """A user id is unique only within an organisation, so anyone else goes by DingTalk's encrypted id."""
    same_corp = message.sender_corp_id and message.sender_corp_id == message.chatbot_corp_id
    staff_id = message.sender_staff_id if same_corp else None
    return Author(id=staff_id or message.sender_id, name=message.sender_nick, trusted=bool(staff_id))


def _entry(message: Message, author: Author) -> Entry:
    text, parts, replied = read_content(message)
    return Entry(
        id=message.msg_id,
        text=text,
        content=[*(quoted_parts(replied) if replied else ()), *parts],
        # The robot's own messages are known by the key that sending them gave.
        reply_to_id=message.original_process_query_key or (replied and replied.msg_id) or None,
        # In a group, DingTalk delivers only the messages that mention the robot.
        addressed=message.conversation_type == _GROUP,
        mentions_others=any(it.dingtalk_id != message.chatbot_user_id for it in message.at_users),
        author=author,
        provider_time=datetime.fromtimestamp(message.create_at / 1000, UTC) if message.create_at else None,
    )
