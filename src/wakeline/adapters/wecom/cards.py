"""Cards with buttons. A card holds only a few words, so the question goes before it as a message."""

import secrets
from typing import Any

from wakeline.adapters.api import CARD_ID_PREFIX, Card, Option, one_line
from wakeline.adapters.wecom.payloads import Press

MAX_BUTTONS = 6
_TITLE_LENGTH = 26


def asking(text: str, card: Card) -> dict[str, Any]:
    # WeCom takes each task id once, so a second try needs another.
    content = _card(f"{card.id}-{secrets.token_hex(4)}", text, card.options)
    return {"msgtype": "template_card", "template_card": content}


def answered(task_id: str, option: Option) -> dict[str, Any]:
    """This type of card needs a button, so the chosen one stays."""
    return {"response_type": "update_template_card", "template_card": _card(task_id, f"✓ {option.label}", (option,))}


def read_press(press: Press) -> tuple[str, Option] | None:
    """The card's id and the option, if the card is one of Wakeline's."""
    if not (press.task_id and press.task_id.startswith(CARD_ID_PREFIX)):
        return None
    value, _, label = press.event_key.partition(":")
    return press.task_id.partition("-")[0], Option(value, label)


def _card(task_id: str, title: str, options: tuple[Option, ...]) -> dict[str, Any]:
    return {
        "card_type": "button_interaction",
        "task_id": task_id,
        "main_title": {"title": one_line(title, _TITLE_LENGTH)},
        "button_list": [{"text": option.label, "key": f"{option.value}:{option.label}"} for option in options],
    }
