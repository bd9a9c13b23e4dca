"""One message of each type in the Bot API's reference, without the fields that every message has."""

from wakeline.testing.visibility import Sample

# A chat's type and a person's username show only in a profile. A topic's name shows only in the list of topics.
INVISIBLE = frozenset(
    {"type", "id", "file_id", "file_unique_id", "mime_type", "media_group_id", "username", "language_code"}
    | {"callback_data", "custom_emoji_id", "persistent_id", "reply_to_poll_option_id", "set_name", "start_parameter"}
    | {"align", "valign", "anchor_name", "blocks.name", "forum_topic_created"}
)

BO = {"id": 6, "is_bot": False, "first_name": "Bo", "last_name": "Berg"}
NEWS = {"id": -1002, "type": "channel", "title": "Release news", "username": "release_news"}
CHAT = {"id": 42, "type": "private", "first_name": "Ada"}
PHOTO = [{"file_id": "small", "width": 90, "height": 90}, {"file_id": "large", "width": 900, "height": 900}]
PLACE = {"latitude": 59.33, "longitude": 18.07}
VENUE = {"location": PLACE, "title": "Café Norr", "address": "Storgatan 1"}
CHECKLIST = {
    "title": "Launch",
    "tasks": [{"id": 1, "text": "back up", "completed_by_user": BO, "completion_date": 5}, {"id": 2, "text": "ship"}],
}
POLL = {
    "id": "1",
    "type": "quiz",
    "question": "Which region?",
    "description": "For the next cluster",
    "explanation": "It is closer",
    "correct_option_ids": [0],
    "media": {"link": {"url": "https://example.org/regions"}},
    "options": [
        {"persistent_id": "a", "text": "north", "voter_count": 3, "media": {"venue": VENUE}},
        {"persistent_id": "b", "text": "south", "voter_count": 1},
    ],
}


def document(name):
    return {"file_id": name, "file_name": name}


def paragraph(text):
    return {"type": "paragraph", "text": text}


def forwarded(**origin):
    return {"forward_origin": {"date": 1700000000, **origin}}


def replying_to(**fields):
    return {"reply_to_message": {"message_id": 5, "date": 1, "chat": CHAT, "from": BO, **fields}}


RICH_BLOCKS = [
    {"type": "heading", "size": 2, "text": "Plan"},
    paragraph(
        [
            {"type": "bold", "text": ["check ", {"type": "italic", "text": "this"}]},
            {"type": "url", "text": " runbook", "url": "https://example.org/runbook"},
            {"type": "email_address", "text": "write", "email_address": "ops@example.org"},
            {"type": "custom_emoji", "custom_emoji_id": "1", "alternative_text": "🚀"},
            {"type": "mathematical_expression", "expression": "x^2"},
            {"type": "anchor_link", "text": " top ", "anchor_name": "top"},
            {"type": "button", "button": {"text": "Open", "url": "https://example.org/open"}},
        ]
    ),
    {"type": "anchor", "name": "top"},
    {"type": "pre", "language": "sh", "text": "df -h"},
    {"type": "divider"},
    {"type": "list", "items": [{"label": "1.", "has_checkbox": True, "blocks": [paragraph("rotate keys")]}]},
    {"type": "blockquote", "blocks": [paragraph("measure twice")], "credit": "a carpenter"},
    {"type": "pullquote", "text": "cut once"},
    {"type": "details", "summary": "Risks", "blocks": [paragraph("downtime")]},
    {"type": "table", "caption": "Usage", "cells": [[{"text": "disk", "align": "left", "valign": "top"}, {}]]},
    {"type": "collage", "blocks": [{"type": "photo", "photo": PHOTO}], "caption": {"text": "racks", "credit": "Cy"}},
    {"type": "document", "document": document("plan.pdf")},
    {"type": "map", "location": PLACE, "zoom": 13, "caption": {"text": "the site"}},
    {"type": "buttons", "buttons": [{"text": "Approve", "callback_data": "ok"}]},
    {"type": "footer", "text": "draft two"},
]

_MESSAGES = {
    "text link": {
        "text": "the guide",
        "entities": [{"type": "text_link", "offset": 4, "length": 5, "url": "https://example.org/guide"}],
        "link_preview_options": {"url": "https://example.org/preview"},
    },
    "forward from a user": {"text": "I approve", **forwarded(type="user", sender_user=BO)},
    "forward from a hidden user": {"text": "psst", **forwarded(type="hidden_user", sender_user_name="Cy Hidden")},
    "forward from a chat": {"poll": POLL, **forwarded(type="chat", sender_chat=NEWS, author_signature="Moderator")},
    "forward from a channel": {
        "document": document("notes.txt"),
        "caption": "Version two",
        **forwarded(type="channel", chat=NEWS, message_id=7, author_signature="Editor"),
    },
    "reply with a quote": {
        "text": "why?",
        "quote": {"text": "row forty", "position": 12},
        **replying_to(caption="It stops at row forty", document=document("export.csv")),
    },
    "reply to a task": {"text": "when?", "reply_to_checklist_task_id": 2, **replying_to(checklist=CHECKLIST)},
    "reply to another chat": {
        "text": "is this true?",
        "quote": {"text": "prices double", "position": 0},
        "external_reply": {
            "origin": {"type": "user", "date": 1, "sender_user": BO},
            "chat": NEWS,
            "message_id": 8,
            "document": document("prices.pdf"),
        },
    },
    "reply to a story": {"text": "nice", "reply_to_story": {"chat": NEWS, "id": 1}},
    "rich message": {"rich_message": {"blocks": RICH_BLOCKS}},
    "photo": {"photo": PHOTO, "caption": "the rack"},
    "live photo": {"photo": PHOTO, "live_photo": {"file_id": "live", "photo": PHOTO, "duration": 2}},
    "animation": {"animation": document("wave.mp4"), "document": document("wave.mp4")},
    "audio": {"audio": {**document("talk.mp3"), "title": "Keynote", "performer": "Di"}},
    "video": {"video": document("demo.mp4")},
    "voice": {"voice": {"file_id": "voice", "duration": 3, "mime_type": "audio/ogg"}},
    "video note": {"video_note": {"file_id": "note", "duration": 3, "length": 240}},
    "sticker": {"sticker": {"file_id": "still", "type": "regular", "emoji": "👍", "set_name": "hands"}},
    "animated sticker": {"sticker": {"file_id": "moving", "is_animated": True, "emoji": "🎉"}},
    "story": {"story": {"chat": NEWS, "id": 1}},
    "paid media": {
        "paid_media": {"star_count": 5, "paid_media": [{"type": "preview"}, {"video": document("paid.mp4")}]},
        "caption": "behind the scenes",
    },
    "checklist": {"checklist": CHECKLIST},
    "contact": {"contact": {"phone_number": "+4670", "first_name": "Eva", "last_name": "Ek", "vcard": "ORG:Acme"}},
    "dice": {"dice": {"emoji": "🎲", "value": 4}},
    "game": {"game": {"title": "Snake", "description": "Eat apples", "text": "Best score", "photo": PHOTO}},
    "location": {"location": PLACE},
    "venue": {"venue": VENUE, "location": PLACE},
    "invoice": {"invoice": {"title": "Hosting", "description": "One month", "currency": "EUR", "total_amount": 900}},
    "giveaway": {"giveaway": {"chats": [NEWS], "winner_count": 2, "prize_description": "A mug"}},
    "giveaway winners": {"giveaway_winners": {"winner_count": 1, "winners": [BO]}},
    "gift": {"gift": {"gift": {"id": "1"}, "text": "Thank you"}},
    "buttons": {
        "text": "Deploy?",
        "author_signature": "Night shift",
        "reply_markup": {"inline_keyboard": [[{"text": "Logs", "url": "https://example.org/logs"}]]},
    },
}

SAMPLES = [
    *(Sample(name, payload) for name, payload in _MESSAGES.items()),
    Sample("future media", {"hologram": {"words": "hi"}, "caption": "look"}, {"hologram": "Telegram's hologram"}),
    Sample("future block", {"rich_message": {"blocks": [{"type": "chart", "data": "1"}]}}, {"data": "chart"}),
    Sample("unsupported", {}, {"": "does not show to bots"}),
    Sample("reply to a notice", {"text": "who?", **replying_to(new_chat_title="Ops")}, {"new_chat_title": "notice"}),
]
