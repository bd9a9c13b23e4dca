"""The `content` of one message of each type in Lark's reference, "Received message content"."""

import json

INVISIBLE = frozenset(
    {
        *("schema", "header.event_id", "header.event_type", "header.token", "header.app_id", "header.create_time"),
        *("tenant_key", "sender_id", "sender_type", "id_type", "sender.id", "mentions.id", "mentions.key"),
        *("message_id", "upper_message_id", "root_id", "parent_id", "thread_id", "chat_type", "user_agent"),
        *("message.chat_id", "create_time", "update_time", "message_type", "msg_type"),
        *("mentioned_type", "tag", "type", "style", "image_key", "file_key", "task_id", "language", "emoji_type"),
        *("header.template", "data_type", "columns.name", "value"),
    }
)


def _text(text):
    return {"tag": "text", "text": text}


def _plain(text):
    return {"tag": "plain_text", "content": text}


POST = {
    "title": "Release notes",
    "content": [
        [_text("Ship on "), _text("Monday") | {"style": ["lineThrough"]}, _text(" Friday")],
        [
            {"tag": "a", "text": "the plan", "href": "https://plan.invalid/q3"},
            {"tag": "emotion", "emoji_type": "SMILE"},
        ],
        [{"tag": "hr"}],
        [{"tag": "img", "image_key": "img_1"}],
        [{"tag": "media", "file_key": "file_1", "image_key": "img_2"}],
        [{"tag": "code_block", "language": "GO", "text": "retries := 3\n"}],
    ],
}
CARD_V2 = {
    "schema": "2.0",
    "header": {"title": _plain("Disk almost full"), "subtitle": _plain("db-7"), "template": "red"},
    "body": {
        "elements": [
            {"tag": "markdown", "content": "Usage is **97%**"},
            {
                "tag": "column_set",
                "columns": [{"tag": "column", "elements": [{"tag": "div", "text": _plain("Osaka")}]}],
            },
            {"tag": "collapsible_panel", "header": {"title": _plain("Causes")}, "elements": [_plain("Old logs")]},
            {
                "tag": "table",
                "columns": [{"name": "a", "display_name": "Mount"}, {"name": "b", "display_name": "State"}],
                "rows": [{"a": "/var", "b": [{"text": "Critical"}]}],
            },
            {"tag": "img", "image_key": "img_3", "alt": _plain("Usage graph")},
            {"tag": "chart", "chart_spec": {"data": {"values": [{"day": "Tuesday", "used": 97}]}}},
            {"tag": "input", "label": _plain("Reason"), "placeholder": _plain("Say why")},
            {"tag": "select_static", "options": [{"text": _plain("Snooze"), "value": "1"}]},
            {
                "tag": "button",
                "text": _plain("Runbook"),
                "behaviors": [{"type": "open_url", "default_url": "https://runbook.invalid/disk"}],
            },
        ]
    },
}
CARD_V1 = {
    "header": {"title": {"tag": "plain_text", "i18n": {"ja_jp": "経費の申請"}}},
    "i18n_elements": {
        "ja_jp": [
            {"tag": "div", "fields": [{"text": {"tag": "lark_md", "content": "金額 4200"}}], "extra": _plain("至急")},
            {"tag": "action", "actions": [{"tag": "button", "text": _plain("開く"), "url": "https://form.invalid/9"}]},
        ]
    },
}
FLATTENED_CARD = {
    "title": "Deploy finished",
    "elements": [
        [_text("Took four minutes"), {"tag": "a", "text": "log", "href": "https://ci.invalid/4"}],
        [{"tag": "note", "elements": [_text("Sent by CI")]}, {"tag": "button", "text": "Roll back", "type": "danger"}],
        [{"tag": "overflow", "options": ["Mute", "Share"]}],
        [{"tag": "date_picker", "placeholder": "Next run", "initial_date": "2027-2-1"}],
    ],
}
_EVENT = {"summary": "Design review", "start_time": "1800000000000", "end_time": "1800003600000"}
_EVENT_TIMES = {"start_time": "2027-01-15T08:00:00+00:00", "end_time": "2027-01-15T09:00:00+00:00"}

# The type, the content, and the words that the prompt has in place of a field's own.
CONTENTS = [
    ("text", {"text": "See [the docs](https://docs.invalid)"}, {}),
    ("post", POST, {}),
    ("image", {"image_key": "img_1"}, {"image_key": "image"}),
    ("file", {"file_key": "file_1", "file_name": "budget.xlsx"}, {}),
    ("folder", {"file_key": "file_1", "file_name": "Invoices"}, {"file_key": "a folder"}),
    ("audio", {"file_key": "file_1", "duration": 2500, "speech_to_text": "Call me back"}, {"file_key": "voice note"}),
    ("media", {"file_key": "file_1", "image_key": "img_1", "file_name": "demo.mp4", "duration": 900}, {}),
    ("sticker", {"file_key": "file_1"}, {"file_key": "a sticker"}),
    ("interactive", CARD_V2, {}),
    ("interactive", CARD_V1, {}),
    ("interactive", FLATTENED_CARD, {}),
    ("hongbao", {"text": "[Red packet]"}, {"text": "a red packet"}),
    ("share_calendar_event", _EVENT, _EVENT_TIMES),
    ("calendar", _EVENT, _EVENT_TIMES),
    ("general_calendar", _EVENT, _EVENT_TIMES),
    ("share_chat", {"chat_id": "oc_group"}, {"chat_id": "Group"}),
    ("share_user", {"user_id": "ou_outsider"}, {"name": "its name"}),
    (
        "system",
        {"template": "{from_user} added {to_chatters}.", "from_user": ["Ann"], "to_chatters": ["Bo", "Cy"]},
        {"template": "Ann added Bo, Cy."},
    ),
    ("location", {"name": "Kyoto Station", "longitude": "135.758", "latitude": "34.985"}, {}),
    ("video_chat", {"topic": "Stand-up", "start_time": "6745784522794598413"}, {}),
    (
        "todo",
        {
            "task_id": "t1",
            "summary": {"title": "", "content": [[_text("Renew the domain")]]},
            "due_time": "1800000000000",
        },
        {"due_time": "due: 2027-01-15T08:00:00+00:00"},
    ),
    ("vote", {"topic": "Lunch?", "options": ["Ramen", "Curry"]}, {}),
    ("hologram", {"shape": "cube"}, {"shape": "a message of type hologram"}),
]
MERGED = "Merged and Forwarded Message"


def forwarded(message_id, container_id, kind, content, **more):
    """A message inside a merged forward, with only the fields that it is sure to have."""
    body = {"content": content if isinstance(content, str) else json.dumps(content)}
    return {"message_id": message_id, "upper_message_id": container_id, "msg_type": kind, "body": body, **more}
