"""One event of each type that a Matrix app shows as a message."""

from wakeline.testing.visibility import Sample

_FILE = {"url": "mxc://here.test/abc", "info": {"mimetype": "image/png", "size": 3}}
_WORDS = "org.matrix.msc1767.text"
_POLL = "org.matrix.msc3381.poll.start"


def _message(msgtype, **content):
    return Sample(
        f"{msgtype} {content['body']}", {"type": "m.room.message", "content": {"msgtype": msgtype, **content}}
    )


SAMPLES = [
    _message("m.text", body="> an earlier remark\n\nSee [the plan](https://example.com/plan)"),
    _message("m.emote", body="waves"),
    _message("m.image", body="Our new logo", filename="logo.png", **_FILE),
    _message("m.file", body="minutes.pdf", **_FILE),
    _message("m.location", body="The office", geo_uri="geo:35.68,139.76"),
    _message("com.example.custom", body="What other apps show"),
    Sample("sticker", {"type": "m.sticker", "content": {"body": "A happy cat", **_FILE}}),
    Sample(
        "poll",
        {"type": _POLL, "content": {_POLL: {"question": {_WORDS: "Lunch"}, "answers": [{"id": "1", _WORDS: "Ramen"}]}}},
    ),
]
