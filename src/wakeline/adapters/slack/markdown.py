"""Converts Slack's message markup to plain text, and escapes outgoing text."""

import re
from collections.abc import Mapping

from wakeline.adapters.api import keep_visible

_CONTROL = re.compile(r"<([^<>|]+)(?:\|([^<>]*))?>")
_USER = re.compile(r"<@(\w{1,64})[|>]")
# The `<` or `@` that starts a broadcast or a group mention, including its HTML entity spellings.
_BROADCAST = re.compile(
    r"(<|&lt;|&#0*60;|&#x0*3c;)(?=(?:\\?!|&\#?\w{1,8};)(?:channel|everyone|group|here|subteam|&))"
    r"|(?<!\w)(@)(?=(?:channel|everyone|group|here)\b)",
    re.IGNORECASE,
)
_ZERO_WIDTH_SPACE = "\u200b"


def mentioned_users(text: str) -> list[str]:
    return list(dict.fromkeys(_USER.findall(text)))


def readable(text: str, handles: Mapping[str, str]) -> str:
    """The text as a person sees it: names instead of ids, addresses for links, and no HTML entities."""

    def plain(match: re.Match[str]) -> str:
        target, label = match[1], match[2]
        if target.startswith("@"):
            return "@" + handles.get(target[1:], target[1:])
        if target.startswith("#"):
            return "#" + (label or target[1:])
        if target.startswith("!"):
            return label or "@" + target[1:]
        if not label:
            return target
        # Slack itself links a bare domain, an address or a number that was typed.
        return label if target.partition(":")[2].removeprefix("//") == label else f"[{label}]({target})"

    return _CONTROL.sub(plain, text).replace("&lt;", "<").replace("&gt;", ">").replace("&amp;", "&")


def without_broadcasts(markdown: str) -> str:
    return _BROADCAST.sub(rf"\g<0>{_ZERO_WIDTH_SPACE}", markdown)


def to_slack(markdown: str) -> str:
    """The text of a Markdown block or a stream."""
    return without_broadcasts(keep_visible(markdown))


def escaped(markdown: str) -> str:
    """Escapes Markdown for a `text` field, where Slack would read `<…>` as a mention or a link."""
    return without_broadcasts(markdown).replace("&", "&amp;").replace("<", "&lt;").replace(">", "&gt;")
