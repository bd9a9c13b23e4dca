"""Converts Markdown to a Lark card, since cards can show headings, tables and code."""

import re
from functools import partial
from typing import Any

from wakeline.adapters.api import Card, Dialect, keep_visible, outside_code
from wakeline.adapters.lark.client import compact

STREAMED_ELEMENT_ID = "reply"

_SUMMARY_LENGTH = 80
# A card's Markdown has character references where others have backslashes.
_DIALECT = Dialect(escape=lambda character: f"&#{ord(character)};", autolinks=False)
_MENTION_TAG = re.compile(r"<(?=at\b)", re.IGNORECASE)
_FENCE = re.compile(r"[ \t>]*(?:(?:[-*+]|\d+[.)]) +)?(`{3,}(?=[^`]*$)|~{3,})(.*)")
_INLINE = re.compile(r"<(?P<url>https?://[^\s<>]+)>|\\?<|(?<!!)!+\[")


def measure(markdown: str) -> int:
    """A bound on the bytes that the text takes in a request, where it is JSON inside JSON."""
    text = keep_visible(markdown, _DIALECT)
    size = max(len(compact(compact(it)).encode(errors="replace")) for it in (markdown, text))
    return size + 4 * markdown.count("<") + 6 * markdown.count("![")


def _inline(found: re.Match[str]) -> str:
    if kept := found["url"]:
        return kept
    # Lark refuses a card with an image that was not uploaded to it, so an image becomes a link.
    return "&#60;" if found[0].endswith("<") else found[0][:-2] + ("[" if found[0] == "![" else " [")


def _without_mentions(text: str) -> str:
    """Breaks `<at>` tags so that they notify nobody, even inside code, which Lark might parse differently."""
    return _MENTION_TAG.sub("<\u200b", text)


def to_lark(markdown: str) -> str:
    lines, open_fence = [], ""
    for line in keep_visible(markdown, _DIALECT).split("\n"):
        fence = _FENCE.match(line)
        if open_fence:
            if fence and fence[1].startswith(open_fence) and not fence[2].strip():
                open_fence = ""
        elif fence:
            open_fence = fence[1]
        else:
            line = outside_code(partial(_INLINE.sub, _inline), line)
        lines.append(line)
    return _without_mentions("\n".join(lines))


def unescaped(card_markdown: str) -> str:
    return re.sub(r"&#(\d\d|1[01]\d|12[0-6]);", lambda reference: chr(int(reference[1])), card_markdown)


def card_content(markdown: str, card: Card | None, *, plain: bool = False) -> str:
    body: dict[str, Any] = {"tag": "markdown", "content": to_lark(markdown)}
    if plain:
        body = {"tag": "div", "text": _plain(markdown)}
    buttons = [
        {
            "tag": "button",
            "text": _plain(option.label),
            "behaviors": [{"type": "callback", "value": {"card": card.id, "value": option.value}}],
        }
        for option in (card.options if card else ())
        if card
    ]
    return _card([body, *buttons], summary=summary(markdown))


def streaming_card(markdown: str) -> str:
    body = {"tag": "markdown", "element_id": STREAMED_ELEMENT_ID, "content": to_lark(markdown)}
    # Lark types out new text, by default one character every 70 ms, which is far slower than a model writes.
    typing = {"print_frequency_ms": {"default": 30}, "print_step": {"default": 4}, "print_strategy": "fast"}
    return _card([body], summary=summary(markdown), streaming_mode=True, streaming_config=typing)


def summary(markdown: str) -> dict[str, str]:
    """What the chat list and notifications show."""
    return {"content": _without_mentions(" ".join(markdown.split())[:_SUMMARY_LENGTH])}


def _card(elements: list[dict[str, Any]], **config: object) -> str:
    return compact({"schema": "2.0", "config": {"update_multi": True, **config}, "body": {"elements": elements}})


def _plain(text: str) -> dict[str, str]:
    return {"tag": "plain_text", "content": _without_mentions(text)}
