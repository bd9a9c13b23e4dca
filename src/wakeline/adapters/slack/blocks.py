"""Translates Block Kit into Slack's text markup, which is also the form of a message's `text`."""

import html
from datetime import UTC, datetime
from typing import Any

# Rich text has four levels, and a container or a table's cell adds a few more.
_MAX_DEPTH = 16
_CONTROLS = ("button", "select", "picker", "input", "checkboxes", "overflow", "buttons")
# Where blocks and elements keep what they show, in reading order.
_SHOWN_KEYS = (
    *("label", "title", "subtitle", "text", "body", "subtext", "description", "details", "output", "fields"),
    *("author_name", "provider_name", "placeholder", "initial_value", "initial_date", "initial_time"),
    *("initial_option", "options", "option_groups", "hint", "element", "elements", "child_blocks", "tasks", "sources"),
    *("hero_image", "accessory", "actions", "positive_button", "negative_button", "title_url", "video_url", "url"),
)


def markup_of(node: Any, depth: int = _MAX_DEPTH) -> str:
    """What a block or an element shows. One of an unknown type is read by the keys that the known ones use."""
    if depth == 0:
        return "[nested too deeply to be shown]"
    match node:
        case str():
            return _escaped(node)
        case list():
            return "\n".join(filter(None, (markup_of(item, depth - 1) for item in node)))
        case {"type": "mrkdwn", "text": str(text)}:
            return text
        case {"type": "rich_text_section" | "rich_text_quote" | "rich_text_preformatted" as kind, "elements": list()}:
            text = "".join(markup_of(item, depth - 1) for item in node["elements"])
            if kind == "rich_text_quote":
                return "\n".join(f"&gt; {line}" for line in text.split("\n"))
            return f"```\n{text}\n```" if kind == "rich_text_preformatted" else text
        case {"type": "rich_text_list", "elements": list(items)}:
            return _list(node, [markup_of(item, depth - 1) for item in items])
        case dict():
            return _inline(node) or _composite(node, depth)
    return ""


def _inline(node: dict[str, Any]) -> str | None:
    match node:
        case {"type": "text", "text": str(text), "style": {"strike": True}}:
            return f"~{_escaped(text)}~"
        case {"type": "text", "text": str(text), "style": {"code": True}}:
            return f"`{_escaped(text)}`"
        case {"type": "link", "url": str(url), "text": str(text)}:
            return _escaped(f"[{text}]({url})")
        case {"type": "emoji", "name": str(name)}:
            return f":{_escaped(name)}:"
        case {"type": "user", "user_id": str(user)}:
            return f"<@{user}>"
        case {"type": "channel", "channel_id": str(channel)}:
            return f"<#{channel}>"
        case {"type": "usergroup", "usergroup_id": str(group)}:
            return f"<!subteam^{group}>"
        case {"type": "broadcast", "range": str(audience)}:
            return f"<!{audience}>"
        case {"type": "date", "timestamp": int(seconds)} if 0 <= seconds < 1e11:
            return _escaped(str(node.get("fallback") or datetime.fromtimestamp(seconds, UTC).isoformat()))
        case {"type": "color" | "raw_number", "value": value}:
            return _escaped(str(node.get("text") or value))
    return None


def _composite(node: dict[str, Any], depth: int) -> str:
    kind = str(node.get("type") or "")
    shown = [text for key in _SHOWN_KEYS if key in node and (text := markup_of(node[key], depth - 1))]
    if kind in ("image", "video"):
        source = node.get("slack_file")
        url = source.get("url") if isinstance(source, dict) else node.get("image_url")
        return (
            f"[{kind}, not shown: {', '.join(filter(None, [markup_of(node.get('alt_text')), *shown, markup_of(url)]))}]"
        )
    if kind.endswith(_CONTROLS):
        return f"[{_escaped(kind)}: {', '.join(shown)}]"
    if isinstance(status := node.get("status") or node.get("level"), str):
        shown.append(_escaped(f"({status})"))
    if shown or kind in ("", "divider") or "text" in node or "elements" in node:
        return "\n".join(shown)
    return f"[left out: a Slack {_escaped(kind)}]"


def _list(node: dict[str, Any], items: list[str]) -> str:
    indent, offset = (value if isinstance(value := node.get(key), int) else 0 for key in ("indent", "offset"))
    ordered = node.get("style") == "ordered"
    lines = (f"{number}. {item}" if ordered else f"• {item}" for number, item in enumerate(items, offset + 1))
    return "\n".join("    " * min(indent, _MAX_DEPTH) + line for line in lines)


def _escaped(text: str) -> str:
    return html.escape(text, quote=False)
