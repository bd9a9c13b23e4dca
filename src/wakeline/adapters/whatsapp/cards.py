"""Shows a card's options as reply buttons, or as a list where buttons are too few or too small."""

from typing import Any

from wakeline.adapters.api import Card, utf16_length

_BUTTONS = 3
_BUTTON_TITLE, _ROW_TITLE, _ROW_DESCRIPTION = 20, 24, 72


def interactive(card: Card, text: str) -> dict[str, Any]:
    choices = [{"id": f"{card.id}:{option.value}", "title": option.label} for option in card.options]
    longest = max(utf16_length(option.label) for option in card.options)
    are_distinct = len({option.label for option in card.options}) == len(choices)
    if are_distinct and len(choices) <= _BUTTONS and longest <= _BUTTON_TITLE:
        buttons = [{"type": "reply", "reply": choice} for choice in choices]
        return {"type": "button", "body": {"text": text}, "action": {"buttons": buttons}}
    if not are_distinct or longest > _ROW_TITLE:
        # Titles must differ, also once they are cut.
        for number, choice in enumerate(choices, 1):
            choice["description"] = _cut(choice["title"], _ROW_DESCRIPTION)
            choice["title"] = _cut(f"{number}. {choice['title']}", _ROW_TITLE)
    return {"type": "list", "body": {"text": text}, "action": {"button": "Choose", "sections": [{"rows": choices}]}}


def _cut(text: str, limit: int) -> str:
    if utf16_length(text) <= limit:
        return text
    return text.encode("utf-16-le", "replace")[: 2 * (limit - 1)].decode("utf-16-le", "ignore") + "…"
