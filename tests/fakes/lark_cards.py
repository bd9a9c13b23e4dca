"""Lark's cards: how they are shown, and CardKit's card entities with their streaming mode."""

import html
import json
import re
import secrets
from dataclasses import dataclass

from markdown_it import MarkdownIt

_MARKDOWN = MarkdownIt("commonmark").enable("table")
_MAX_CARD_BYTES = 30_000
FLATTENED_V2 = {"title": None, "elements": [[{"tag": "text", "text": "Upgrade to the latest app version to view"}]]}
"""What stands for a JSON 2.0 card, unless the card is asked for as it was written."""


def shown(card):
    """What a reader sees, or None for a card that Lark would reject."""
    element = card["body"]["elements"][0]
    if element["tag"] == "div":
        return element["text"]["content"]
    rendered = _MARKDOWN.render(element["content"])
    if "<img" in rendered or rendered.count("<table>") > 4:
        return None
    return html.unescape(re.sub(r"<[^<>]*>", "", rendered)).strip()


def _fault_in(card):
    if card.get("schema") != "2.0":
        return 300303
    if card["config"].get("update_multi") is False:
        return 300302
    if len(json.dumps(card, ensure_ascii=False).encode()) > _MAX_CARD_BYTES:
        return 200860
    return 200220 if shown(card) is None else 0


@dataclass
class CardEntity:
    card: dict
    sequence: int = 0
    message_id: str | None = None
    timed_out: bool = False

    @property
    def streaming(self):
        return self.card["config"].get("streaming_mode", False) and not self.timed_out


class CardKit(dict):
    """The card entities by id. Each method returns Lark's code, which is 0 for success."""

    def create(self, body):
        card = json.loads(body["data"])
        if code := 10002 if body["type"] != "card_json" else _fault_in(card):
            return code, None
        self[card_id := str(secrets.randbits(62))] = CardEntity(card)
        return 0, card_id

    def update(self, entity, body, element_id):
        if not (type(body.get("sequence")) is int and 0 < body["sequence"] < 2**31):
            return 10002
        if body["sequence"] <= entity.sequence:
            return 300317
        card = json.loads(body["card"]["data"] if "card" in body else json.dumps(entity.card))
        if "settings" in body:
            card["config"] |= json.loads(body["settings"])["config"]
        if element_id:
            if not entity.streaming:
                return 200850 if entity.timed_out else 300309
            element = next((it for it in card["body"]["elements"] if it.get("element_id") == element_id), None)
            if element is None or not 0 < len(body["content"]) <= 100_000:
                return 10002
            element["content"] = body["content"]
        if code := _fault_in(card):
            return code
        entity.card, entity.sequence = card, body["sequence"]
        return 0
