"""One Slack message for each subtype, block, rich-text element, attachment and kind of file."""

from wakeline.testing.visibility import Sample

INVISIBLE = frozenset(
    """
    type subtype ts thread_ts event_ts channel channel_type user team user_team source_team client_msg_id bot_id app_id
    parent_user_id bot_profile edited reply_users latest_reply block_id action_id task_id user_id channel_id author_id
    usergroup_id style color format fallback options.value actions.value thumbnail_url id mimetype filetype pretty_type
    mode external_type file_access url_private url_private_download permalink permalink_public media_display_type
    transcription.status thumb_64 thumb_80 thumb_160 thumb_360 thumb_480 thumb_720 thumb_800 thumb_960
    thumb_1024 thumb_tiny action_token
    """.split()  # noqa: SIM905
)


def plain(text):
    return {"type": "plain_text", "text": text}


def run(text):
    return {"type": "text", "text": text}


def section(*elements):
    return {"type": "rich_text_section", "elements": list(elements)}


def rich(*elements):
    return {"type": "rich_text", "elements": list(elements)}


def blocks(name, *shown):
    return Sample(name, {"text": "A summary", "blocks": list(shown)})


def attached(name, text="Look", **attachment):
    return Sample(name, {"text": text, "attachments": [attachment]})


def file(label, left_out=None, **fields):
    shared = {"id": "F1", "url_private": "https://files.slack.com/f", **fields}
    return Sample(label, {"subtype": "file_share", "text": "", "files": [shared]}, left_out or {})


def transcription(words, has_more=False):
    return {"status": "complete", "preview": {"content": words, "has_more": has_more}}


OPTIONS = [{"text": plain("Staging"), "value": "s"}, {"text": plain("Live"), "description": plain("Careful")}]
TABLE = {"type": "table", "rows": [[{"type": "raw_text", "text": "north"}, rich(section(run("eighty")))]]}
INLINE = [
    {"type": "link", "url": "https://example.test/a?b=1&c=2", "text": "the report"},
    {"type": "link", "url": "https://example.test/bare"},
    {"type": "emoji", "name": "tada"},
    {"type": "broadcast", "range": "here"},
    {"type": "usergroup", "usergroup_id": "S1"},
    {"type": "channel", "channel_id": "C2"},
    {"type": "date", "timestamp": 1700000000, "format": "{date}"},
    {"type": "color", "value": "#F405B3"},
]

SAMPLES = [
    *(Sample(kind, {"subtype": kind, "text": "Waves"}) for kind in ("me_message", "document_mention", "yet_unknown")),
    Sample("an empty unknown subtype", {"subtype": "yet_unknown"}, {"subtype": "yet_unknown"}),
    Sample("quotations", {"text": "&gt; first claim\nwrong\n&gt; second claim\nright"}),
    Sample("blocks alone", {"blocks": [{"type": "markdown", "text": "Only a <block>"}]}),
    blocks(
        "rich text",
        rich(
            section(*INLINE),
            {"type": "rich_text_list", "style": "ordered", "elements": [section(run("back up")), section(run("go"))]},
            {"type": "rich_text_quote", "elements": [run("as was said")]},
            {"type": "rich_text_preformatted", "elements": [run("if a < b")]},
        ),
    ),
    blocks(
        "layout",
        {"type": "header", "text": plain("Deploy failed")},
        {"type": "divider"},
        {
            "type": "section",
            "text": {"type": "mrkdwn", "text": "See <https://example.test/log|the log>"},
            "fields": [plain("Region west")],
            "accessory": {"type": "button", "text": plain("Open"), "url": "https://example.test/open"},
        },
        {"type": "context", "elements": [plain("Two minutes ago")]},
        TABLE,
    ),
    blocks(
        "controls",
        {"type": "actions", "elements": [{"type": "static_select", "placeholder": plain("Where"), "options": OPTIONS}]},
        {
            "type": "input",
            "label": plain("Reason"),
            "hint": plain("Be brief"),
            "element": {"type": "plain_text_input", "initial_value": "None yet"},
        },
    ),
    blocks(
        "media",
        {"type": "image", "image_url": "https://example.test/c.png", "alt_text": "A chart", "title": plain("Load")},
        {
            "type": "video",
            "title": plain("Demo"),
            "alt_text": "Clip",
            "description": plain("How it works"),
            "video_url": "https://example.test/v",
        },
    ),
    blocks(
        "a plan and cards",
        {"type": "plan", "title": "Release", "tasks": [{"title": "Build", "status": "complete"}]},
        {"type": "carousel", "elements": [{"type": "card", "title": plain("Offer"), "body": plain("Half price")}]},
    ),
    Sample("a call", {"text": "", "blocks": [{"type": "call", "call_id": "R1"}]}, {"call_id": "a Slack call"}),
    *(
        attached(
            f"an alert with the text {text!r}",
            text,
            pretext="Firing",
            author_name="Monitor",
            title="Disk",
            title_link="https://example.test/alert",
            fields=[{"title": "Host", "value": "db-2"}, {"title": "Used", "value": 97}],
            actions=[{"type": "button", "text": "Silence", "value": "s"}],
            footer="Rule seven",
            image_url="https://example.test/graph.png",
        )
        for text in ("", "Look")
    ),
    attached("a link preview", from_url="https://example.test/post", service_name="Blog", title="Ten tips"),
    attached("an app's preview", is_app_unfurl=True, blocks=[{"type": "section", "text": plain("Ticket nine")}]),
    attached("a pasted table", fallback="[no preview available]", blocks=[TABLE]),
    attached(
        "a forward",
        "",
        is_share=True,
        author_name="Bo",
        channel_name="support",
        message_blocks=[{"message": {"blocks": [rich(section(run("The export stops"))), TABLE]}}],
        files=[{"name": "export.csv", "url_private": "https://files.slack.com/e"}],
        attachments=[{"title": "Inner card"}],
    ),
    Sample("an odd attachment", {"text": "Hi", "attachments": [{"title": ["odd"]}]}, {"title": "a Slack attachment"}),
    file("an image", name="a.png", title="The login page", alt_txt="A red banner"),
    file("a snippet", name="a.py", mode="snippet", preview="print(total)"),
    file("a canvas", name="Notes", title="Weekly notes", mode="quip"),
    file("an external file", title="Budget", is_external=True, external_url="https://example.test/sheet"),
    file("a deleted file", {"mode": "a deleted file"}, mode="tombstone"),
    file("a hidden file", {"mode": "plan hides"}, mode="hidden_by_limit"),
    file("a closed file", {"file_access": "may not read"}, file_access="access_denied", url_private=None),
    file("a voice clip", name="a.m4a", subtype="slack_audio", transcription=transcription("Call me back")),
    file("a long voice clip", name="a.m4a", subtype="slack_audio", transcription=transcription("To begin", True)),
    file("a video clip", name="a.mp4", subtype="slack_video", transcription=transcription("Here is the bug")),
    file("an email", mode="email", subject="Invoice", plain_text="Please pay", **{"from": [{"original": "Bo"}]}),
]
