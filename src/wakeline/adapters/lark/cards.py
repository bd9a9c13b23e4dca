"""Reads a received card: JSON 1.0 or 2.0 as its app wrote it, or the flattened form that events carry."""

from collections.abc import Iterator
from itertools import groupby
from typing import Any

from wakeline.adapters.api import Embed, Part, Placeholder, Table, Text
from wakeline.adapters.lark.client import compact

_MAX_DEPTH = 30
# The keys that hold a component's words or its children, in reading order.
_SHOWN_KEYS = (
    *("header", "title", "subtitle", "text_tag_list", "label", "text", "content", "placeholder", "default_value"),
    *("initial_option", "initial_date", "initial_time", "initial_datetime", "options"),
    *("body", "fields", "elements", "columns", "actions", "extra"),
)
# Each of these holds a version for each language.
_TRANSLATED_KEYS = {"header": "i18n_header", "content": "i18n_content", "elements": "i18n_elements"}


def read_card(card: Any) -> Part:
    parts: list[Part] = []
    for is_text, group in groupby(_pieces(card, 0), lambda piece: isinstance(piece, str)):
        pieces = list(group)
        parts += [Text("\n".join(map(str, pieces)))] if is_text else [it for it in pieces if not isinstance(it, str)]
    return Embed(kind="card", content=parts) if parts else Placeholder("a card")


def _pieces(node: Any, depth: int) -> Iterator[str | Part]:
    """Yields each line of text as a string, and all else as a part."""
    if depth > _MAX_DEPTH:
        yield Placeholder("deeply nested parts of a card")
    elif isinstance(node, list):
        for item in node:
            yield from _pieces(item, depth + 1)
    elif isinstance(node, dict):
        yield from _component(node, depth + 1)
    elif node not in (None, ""):
        yield str(node)


def _component(node: dict[str, Any], depth: int) -> Iterator[str | Part]:
    match node.get("tag"):
        case "hr":
            yield "---"
        case "at":
            yield f"@{node['user_name']}" if node.get("user_name") else str(node.get("user_id", "@someone"))
        case "img" | "img_combination":
            # Lark does not serve a card's images to other apps.
            caption = _words([node.get("title"), node.get("alt")], depth)
            yield Placeholder(f"an image in a card: {caption}" if caption else "an image in a card")
        case "person" | "person_list" | "avatar":
            yield Placeholder("a person's name card")
        case "chart":
            yield Embed(kind="chart", text=compact(node.get("chart_spec")))
        case "table":
            yield _table(node, depth)
        case "button":
            yield f"[button: {_words(node.get('text'), depth)}] {_link(node)}".strip()
        case "a":
            yield f"{_words(node.get('text'), depth)} ({_link(node)})"
        case tag:
            pieces = [piece for key in _SHOWN_KEYS for piece in _pieces(_field(node, key), depth)]
            yield from filter(None, [*pieces, _link(node)])
            if not pieces and isinstance(tag, str) and not any(key in node for key in _SHOWN_KEYS):
                yield Placeholder(f"a card component of type {tag}")


def _field(node: dict[str, Any], key: str) -> Any:
    versions = node.get(_TRANSLATED_KEYS.get(key, "")) or (node.get("i18n") if key == "content" else None)
    return node.get(key) or (next(filter(None, versions.values()), None) if isinstance(versions, dict) else None)


def _words(node: Any, depth: int) -> str:
    return " ".join(piece for piece in _pieces(node, depth) if isinstance(piece, str))


def _link(node: dict[str, Any]) -> str:
    places = [node, node.get("multi_url"), node.get("card_link"), *_objects(node.get("behaviors"))]
    urls = (place.get(key) for place in _objects(places) for key in ("href", "url", "default_url"))
    return next((url for url in urls if url and isinstance(url, str)), "")


def _table(node: dict[str, Any], depth: int) -> Table:
    columns = _objects(node.get("columns"))
    heading = [str(column.get("display_name") or "") for column in columns]
    rows = [[_words(row.get(str(it.get("name"))), depth) for it in columns] for row in _objects(node.get("rows"))]
    return Table([heading, *rows])


def _objects(items: Any) -> list[dict[str, Any]]:
    return [item for item in items if isinstance(item, dict)] if isinstance(items, list) else []
