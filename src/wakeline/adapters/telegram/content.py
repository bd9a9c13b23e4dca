"""Reads all that a Telegram message shows, and keeps forwarded and quoted words apart from the sender's."""

from datetime import UTC, datetime
from typing import Any, TypeVar

from msgspec import Struct, convert

from wakeline.adapters.api import Forward, Part, Placeholder, Quote
from wakeline.adapters.telegram.media import MediaReader, label_of
from wakeline.adapters.telegram.payloads import MISSHAPEN, Entity, Number, Payload, Peer, UnixTime
from wakeline.adapters.telegram.rich_messages import markdown_of_blocks
from wakeline.adapters.telegram.text import Body, markdown_of

T = TypeVar("T")

# Telegram's own lines about a chat. Nobody wrote them, so they wake no agent.
_NOTICES = frozenset(
    """
    boost_added channel_chat_created chat_background_set chat_owner_changed chat_owner_left checklist_tasks_added
    checklist_tasks_done community_chat_added community_chat_joined community_chat_removed connected_website
    delete_chat_photo direct_message_price_changed forum_topic_closed forum_topic_created forum_topic_edited
    forum_topic_reopened general_forum_topic_hidden general_forum_topic_unhidden giveaway_completed giveaway_created
    group_chat_created left_chat_member managed_bot_created message_auto_delete_timer_changed migrate_from_chat_id
    migrate_to_chat_id new_chat_members new_chat_photo new_chat_title paid_message_price_changed pinned_message
    poll_option_added poll_option_deleted proximity_alert_triggered suggested_post_approval_failed
    suggested_post_approved suggested_post_declined suggested_post_paid suggested_post_refunded supergroup_chat_created
    video_chat_ended video_chat_participants_invited video_chat_scheduled video_chat_started write_access_allowed
    """.split()  # noqa: SIM905
)
# Fields that hold an object but no media. Any other such field is media, known or not.
_NOT_MEDIA = frozenset(
    """
    caption_entities chat direct_messages_topic entities external_reply forward_from forward_from_chat forward_origin
    from guest_bot_caller_chat guest_bot_caller_user origin quote receiver_user reply_to_message rich_message
    sender_business_bot sender_chat via_bot
    """.split()  # noqa: SIM905
)


class _Origin(Struct):
    date: UnixTime = 0
    sender_user: Peer | None = None
    sender_user_name: str = ""
    sender_chat: Peer | None = None
    chat: Peer | None = None
    message_id: Number | None = None
    author_signature: str = ""


def notice_in(message: Payload) -> str | None:
    return next((name for name in message if name in _NOTICES), None)


def body_of(message: Payload, bot: Peer) -> Body:
    if notice := notice_in(message):
        return Body(bot, parts=[Placeholder(f"a notice from Telegram: {label_of(notice)}")])
    body = _own_body(message, bot)
    if not (body.text or body.parts or body.files):
        body.parts.append(Placeholder("a message of a type that Telegram does not show to bots"))
    if "forward_origin" in message:
        body = Body(bot, parts=[_forward(message["forward_origin"], body.nested())])
    body.parts[:0] = _pointed_at(message, bot)
    return body


def _own_body(message: Payload, bot: Peer) -> Body:
    body = Body(bot)
    body.text = _words(message, body) or markdown_of_blocks(message.get("rich_message"), body)
    MediaReader(body).read({name: value for name, value in message.items() if name not in _NOT_MEDIA})
    return body


def _words(fields: Payload, body: Body) -> str:
    text = _fitting(fields.get("text") or fields.get("caption"), str) or ""
    entities = _fitting(fields.get("entities") or fields.get("caption_entities"), list[Entity]) or []
    return markdown_of(text, entities, body)


def _pointed_at(message: Payload, bot: Peer) -> list[Part]:
    """The passage quoted. If the message replied to is in another chat, the passage comes inside that message."""
    passage = _words(_fitting(message.get("quote"), Payload) or {}, Body(bot)) or _item_replied_to(message)
    quote: list[Part] = [Quote(passage)] if passage else []
    if not (external := _fitting(message.get("external_reply"), Payload)):
        return quote
    content = quote + _own_body(external, bot).nested()
    return [_forward(external.get("origin"), content or [Placeholder("the message replied to")], external)]


def _item_replied_to(message: Payload) -> str:
    """The text of the task or the option, if the reply is to one item of a checklist or a poll."""
    match message:
        case {"reply_to_checklist_task_id": wanted, "reply_to_message": {"checklist": {"tasks": [*items]}}}:
            key = "id"
        case {"reply_to_poll_option_id": wanted, "reply_to_message": {"poll": {"options": [*items]}}}:
            key = "persistent_id"
        case _:
            return ""
    return next((str(item.get("text", "")) for item in items if isinstance(item, dict) and item.get(key) == wanted), "")


def _forward(given: Any, content: list[Part], external_reply: Payload | None = None) -> Forward:
    origin = _fitting(given, _Origin) or _Origin()
    original = _fitting(external_reply, _Origin) or origin
    place = original.chat or origin.chat or origin.sender_chat
    sender = origin.sender_user.name if origin.sender_user else origin.sender_user_name or origin.author_signature
    forward = Forward(content, author=sender or (place.name if place else None), place=place.name if place else None)
    forward.time = datetime.fromtimestamp(origin.date, UTC) if origin.date else None
    if original.chat and original.message_id:
        forward.channel_id, forward.entry_id = str(original.chat.id), str(original.message_id)
        forward.url = f"https://t.me/{original.chat.username}/{original.message_id}" if original.chat.username else None
    return forward


def _fitting(value: Any, shape: type[T]) -> T | None:
    try:
        return convert(value, shape)
    except MISSHAPEN:
        return None
