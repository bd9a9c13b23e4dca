"""One Teams message of each kind, shaped as in Microsoft's references. Those with a `body` come through Graph."""

import json

from wakeline.testing.visibility import Sample

INVISIBLE = frozenset(
    {
        "type",
        "@type",
        "id",
        "contentType",
        "version",
        "style",
        "size",
        "weight",
        "width",
        "themeColor",
        "os",
        "textFormat",
    }
    | {"messageId", "senderId", "originalMessageId", "originalConversationId", "userIdentityType", "organizerId"}
    | {"downloadUrl", "uniqueId", "fileType", "contentUrl", "codeSnippetUrl", "media", "duration", "data.ticket"}
    | {"images.url", "cardImageType", "originalSentDateTime", "choices.value", "backgroundImage"}
    # What every activity has around its message.
    | {"timestamp", "localTimestamp", "localTimezone", "locale", "channelId", "serviceUrl", "channelData", "recipient"}
    | {"aadObjectId", "tenantId", "conversationType", "entities.country", "entities.platform", "entities.timezone"}
    | {"mentioned.name"}
)
_SCHEMA = "http://schema.skype.com"
_BO = {"user": {"id": "aad-bo", "displayName": "Bo Lund", "userIdentityType": "aadUser"}}

_ADAPTIVE = {
    "type": "AdaptiveCard",
    "version": "1.5",
    "backgroundImage": {"url": "https://cards.invalid/back.png"},
    "body": [
        {"type": "TextBlock", "text": "Disk alert", "weight": "bolder", "size": "large"},
        {"type": "RichTextBlock", "inlines": ["db-2 is ", {"type": "TextRun", "text": "97% full"}]},
        {"type": "FactSet", "facts": [{"title": "Region", "value": "north"}]},
        {"type": "ColumnSet", "columns": [{"width": "auto", "items": [{"type": "Badge", "text": "Paging"}]}]},
        {
            "type": "Table",
            "rows": [{"cells": [{"items": [{"type": "TextBlock", "text": it}]} for it in ("sda", "9 GB")]}],
        },
        {"type": "CodeBlock", "codeSnippet": "df -h /var"},
        {"type": "Chart.Pie", "title": "Usage", "data": [{"legend": "journals", "value": 61}]},
        {"type": "Input.Text", "id": "note", "label": "Your note", "placeholder": "What happened"},
        {"type": "Input.ChoiceSet", "id": "who", "choices": [{"title": "Storage team", "value": "t1"}]},
    ],
    "actions": [
        {"type": "Action.OpenUrl", "title": "Dashboard", "url": "https://cards.invalid/dash"},
        {"type": "Action.Submit", "title": "Acknowledge", "data": {"ticket": "hidden"}},
        {"type": "Action.ShowCard", "title": "More", "card": {"body": [{"type": "TextBlock", "text": "Since Monday"}]}},
    ],
}
_CARDS = {
    "card.adaptive": _ADAPTIVE,
    "card.hero": {
        "title": "Release 4",
        "subtitle": "Ready",
        "text": "All <b>green</b>",
        "images": [{"url": "https://cards.invalid/a.png", "alt": "Burndown"}],
        "buttons": [{"type": "openUrl", "title": "Notes", "value": "https://cards.invalid/notes"}],
    },
    "card.thumbnail": {"title": "Ticket 88", "tap": {"type": "openUrl", "value": "https://cards.invalid/88"}},
    "card.receipt": {
        "title": "Lunch",
        "facts": [{"key": "Order", "value": "A17"}],
        "items": [{"title": "Soup", "price": "4.50", "quantity": "2"}],
        "tax": "0.90",
        "total": "9.90",
    },
    "card.signin": {"text": "Please sign in", "buttons": [{"type": "signin", "title": "Continue"}]},
    "teams.card.list": {"title": "On call", "items": [{"type": "person", "title": "Ana", "subtitle": "Primary"}]},
    "teams.card.o365connector": {
        "@type": "MessageCard",
        "themeColor": "ff0000",
        "title": "Build failed",
        "sections": [{"activityTitle": "main", "activityText": "3 tests", "facts": [{"name": "By", "value": "Kit"}]}],
        "potentialAction": [
            {"@type": "OpenUri", "name": "Log", "targets": [{"os": "default", "uri": "https://ci.invalid"}]}
        ],
    },
}


def html_copy(html, *attachments, **fields):
    return {"attachments": [{"contentType": "text/html", "content": html}, *attachments], **fields}


def _in_graph(content_type, content=None, **fields):
    attachment = {"id": "a1", "contentType": content_type, "content": content and json.dumps(content), **fields}
    return {
        "body": {"contentType": "html", "content": '<attachment id="a1"></attachment>'},
        "attachments": [attachment],
    }


def samples(url, hosted_url):
    picture = {"contentType": "image/*", "contentUrl": f"{url}/v3/attachments/pic/views/original"}
    quoted = {"messageId": "7", "senderId": "29:bo", "senderName": "Bo Lund", "preview": "ship on Friday"}
    forwarded = {
        "originalMessageId": "5",
        "originalMessageContent": "<p>the export stops</p><table><tr><td>row</td><td>40</td></tr></table>",
        "originalConversationId": "19:elsewhere@thread.v2",
        "originalSentDateTime": "2026-03-01T09:00:00.000+00:00",
        "originalMessageSender": _BO,
    }
    payloads = {
        "formatting": html_copy(
            '<h2>Plan</h2><ol><li>back up</li><li><a href="https://a.invalid">read this</a></li></ol>'
            '<codeblock class="Python"><code>x = 1<br>y = 2</code></codeblock><blockquote>as they said</blockquote>'
        ),
        "table": html_copy(
            "<table><tr><th>north</th><th>south</th></tr><tr><td><p>86</p></td><td>97</td></tr></table>"
        ),
        "reply": html_copy(
            f'<p>agreed</p><blockquote itemtype="{_SCHEMA}/Reply" itemid="7"><strong itemprop="mri" itemid="29:bo">'
            'Bo Lund</strong><span itemprop="time" itemid="7"></span><p itemprop="preview">ship it</p></blockquote>'
        ),
        "reply entity": {
            "text": '<quoted messageId="7"/>why',
            "entities": [{"type": "quotedReply", "quotedReply": quoted}],
        },
        "forward": html_copy(f'<blockquote itemtype="{_SCHEMA}/Forward"><p>I approve the refund</p></blockquote>'),
        "pasted image": html_copy(f'<p>see <img itemtype="{_SCHEMA}/AMSImage" src="{url}/x"></p>', picture),
        "file": {
            "attachments": [
                {
                    "contentType": "application/vnd.microsoft.teams.file.download.info",
                    "name": "minutes.txt",
                    "content": {"downloadUrl": f"{url}/sharepoint/doc", "uniqueId": "u1", "fileType": "txt"},
                }
            ]
        },
        "voice": {"attachments": [picture | {"contentType": "audio/mp4", "name": "note.m4a"}]},
        "graph subject": {
            "subject": "Outage",
            "importance": "urgent",
            "body": {"contentType": "text", "content": "a < b"},
        },
        "graph reply": _in_graph("messageReference", {"messageId": "7", "messagePreview": "old", "messageSender": _BO}),
        "graph forward": _in_graph("forwardedMessageReference", forwarded),
        "graph file": _in_graph("reference", name="plan.docx", contentUrl="https://files.invalid/plan.docx"),
        "graph meeting": _in_graph("meetingReference", {"organizerId": "aad-bo"}, name="Weekly review"),
        "graph tab": _in_graph("tabReference", name="Roadmap"),
        "graph unknown": _in_graph("application/x-new", name="Hologram"),
    }
    graph_cards = {
        "adaptive": _ADAPTIVE,
        "announcement": {"title": "Office closed", "cardImageType": "colorTheme"},
        "codesnippet": {"name": "fix.py", "language": "Python", "codeSnippetUrl": hosted_url},
        "audio": {"duration": "PT4S", "media": [{"url": hosted_url}]},
        "video": {"title": "Demo", "media": [{"url": "https://cards.invalid/demo.mp4"}]},
        "fluidEmbedCard": {"componentUrl": "https://files.invalid/a.loop"},
    }
    for kind, card in graph_cards.items():
        payloads[f"graph {kind}"] = _in_graph(f"application/vnd.microsoft.card.{kind}", card)
    for kind, card in _CARDS.items():
        payloads[kind] = {"attachments": [{"contentType": f"application/vnd.microsoft.{kind}", "content": card}]}
    sticker = html_copy(f'<img itemtype="{_SCHEMA}/Sticker" alt="Party cat" src="https://stickers.invalid/1">')
    return [
        *(Sample(name, payload) for name, payload in payloads.items()),
        Sample("sticker", sticker, left_out={"content": "an image: Party cat"}),
        Sample(
            "channel file", html_copy('<attachment id="f1"></attachment>'), left_out={"content": "not give to bots"}
        ),
        Sample("nothing", {"text": None}, left_out={"text": "Teams did not send"}),
    ]
