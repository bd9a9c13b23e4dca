"""One message of each kind in Discord's reference, without the fields that every message has."""

import re

from wakeline.testing.visibility import Sample

# Ids, the parts of a profile, a message's own time, and addresses behind which a person sees only a picture or a file.
INVISIBLE = frozenset(
    {"id", "type", "channel_id", "guild_id", "message_id", "attachment_id", "custom_id", "nonce", "mention_roles"}
    | {"username", "discriminator", "avatar", "member", "mentions", "timestamp", "edited_timestamp", "options.value"}
    | {"content_type", "waveform", "attachments.url", "file.url", "icon_url", "proxy_url"}
)

BO = {"id": "201", "username": "bo", "global_name": "Bo"}
TIME = "2026-01-05T00:00:00+00:00"


def as_seen(text):
    return re.sub(r"<(@[&!]?|#)\d+>", "", text)


def upload(name, **more):
    return {"id": "1", "filename": name, "url": "https://cdn.discordapp.com/attachments/1", **more}


CARD = {
    "type": "rich",
    "title": "Disk alert",
    "description": "db-2 is nearly full",
    "url": "https://example.org/alerts/7",
    "author": {"name": "Monitor", "url": "https://example.org/monitor"},
    "footer": {"text": "Rule twelve"},
    "fields": [{"name": "Used", "value": "97 percent"}],
    "image": {"url": "https://example.org/graph.png"},
}
LAYOUT = [
    {"type": 10, "content": "Build failed"},
    {
        "type": 9,
        "components": [{"type": 10, "content": "Two tests broke"}],
        "accessory": {"type": 11, "media": {"url": "https://example.org/red.png"}, "description": "a red light"},
    },
    {"type": 12, "items": [{"media": {"url": "https://example.org/shot.png"}}]},
    {"type": 13, "name": "build.log", "file": {"url": "https://cdn.discordapp.com/a/build.log", "attachment_id": "2"}},
    {"type": 14},
    {"type": 1, "components": [{"type": 2, "label": "Logs", "emoji": {"name": "📜"}, "url": "https://example.org/ci"}]},
    {
        "type": 1,
        "components": [
            {
                "type": 3,
                "placeholder": "Pick one",
                "options": [{"label": "Retry", "value": "r", "description": "Again"}],
            }
        ],
    },
]
POLL = {
    "question": {"text": "Which region?"},
    "answers": [{"answer_id": 1, "poll_media": {"text": "north", "emoji": {"name": "🧊"}}}],
    "results": {"answer_counts": [{"id": 1, "count": 3}]},
}


def replying_to(**fields):
    original = {"id": "5", "channel_id": "400", "author": BO, "timestamp": TIME, **fields}
    return {"type": 19, "message_reference": {"message_id": "5"}, "referenced_message": original}


def forwarding(**fields):
    origin = {"type": 1, "message_id": "6", "channel_id": "400", "guild_id": "300"}
    return {"message_reference": origin, "message_snapshots": [{"message": {"timestamp": TIME, **fields}}]}


_MESSAGES = {
    "alert": {"embeds": [CARD]},
    "text with a card": {"content": "See below", "embeds": [CARD]},
    "link preview": {
        "content": "https://example.org/talk",
        "embeds": [
            {"type": "video", "title": "A talk", "provider": {"name": "Tube"}, "video": {"url": "https://v.example"}}
        ],
    },
    "components": {"flags": 1 << 15, "components": [{"type": 17, "components": LAYOUT}]},
    "poll": {"poll": POLL},
    "sticker": {"sticker_items": [{"id": "1", "name": "Wave", "format_type": 1}]},
    "file": {"attachments": [upload("plan.png", description="The floor plan")]},
    "voice message": {"flags": 1 << 13, "attachments": [upload("voice-message.ogg", duration_secs=2.5, waveform="AA")]},
    "forward": forwarding(content="It stops at row forty", embeds=[CARD], attachments=[upload("export.csv")]),
    "reply": {"content": "why?", **replying_to(content="Done", attachments=[upload("minutes.txt")], poll=POLL)},
    "reply to a forward": {"content": "true?", **replying_to(**forwarding(content="Prices double"))},
    "reply to a notice": {"content": "what?", **replying_to(type=24, embeds=[{"description": "Blocked words"}])},
    "answer to a command": {"type": 20, "content": "Pong", "interaction": {"name": "ping", "user": BO}},
}

SAMPLES = [
    *(Sample(name, payload) for name, payload in _MESSAGES.items()),
    Sample("file with a title", {"attachments": [upload("1.txt", title="議事録")]}, {"filename": "議事録.txt"}),
    Sample("activity", {"activity": {"type": 1, "party_id": "a"}}, {"activity": "an invitation"}),
    Sample("future component", {"components": [{"type": 99, "chart": "up"}]}, {"chart": "a component of type 99"}),
    Sample("future type", {"type": 999, "hologram": "hi"}, {"hologram": "does not show to this bot"}),
]
