"""Users' Markdown as HTML. HTML inside it stays text, and an image is only a link."""

import re
from collections.abc import Callable
from functools import lru_cache

from markdown_it import MarkdownIt
from markdown_it.rules_core import StateCore
from markdown_it.token import Token
from markupsafe import Markup

_LONG = 8000
_URL = re.compile(r"(?<![`\w])https://[\w./-]*[\w/](?=[.,]?(?:\s|$))")


def _fit_to_console(state: StateCore) -> None:
    for block in state.tokens:
        # The content security policy allows no `style` attribute.
        if alignment := block.attrs.pop("style", None):
            block.attrSet("class", str(alignment).replace("text-align:", "align-"))
        # They scroll sideways, which a keyboard must be able to do too.
        if block.type in ("fence", "table_open"):
            block.attrSet("tabindex", "0")
        _fit_links(block.children or [])


def _fit_links(inline: list[Token]) -> None:
    tag = "a"
    for before, token in zip([None, *inline], inline, strict=False):
        if token.type == "link_close":
            token.tag = tag
        elif token.type == "link_open":
            mention = str(token.attrs["href"]).lower().startswith(("user:", "agent:"))
            tag = token.tag = "span" if mention else "a"
            token.attrs = {"class": "mention"} if mention else token.attrs | {"rel": "noreferrer", "target": "_blank"}
            if mention and before:
                before.content = before.content.removesuffix("@")


def _reword(state: StateCore) -> None:
    if reword := state.env.get("reword"):
        for token in state.tokens:
            if token.type == "inline":
                token.content = reword(" ".join(token.content.split()))


_PARSER = MarkdownIt("js-default", {"breaks": True}).disable("image")
_PARSER.core.ruler.after("block", "reword", _reword)
_PARSER.core.ruler.push("console", _fit_to_console)

# A live page shows the same texts again and again. Few long ones are kept, to bound the memory.
_render_short: Callable[[str], str] = lru_cache(maxsize=1024)(_PARSER.render)
_render_long: Callable[[str], str] = lru_cache(maxsize=16)(_PARSER.render)


def markdown(text: str) -> Markup:
    return Markup((_render_long if len(text) > _LONG else _render_short)(text))


def guide(translate: Callable[[str], str], text: str) -> Markup:
    """An adapter's instructions, translated paragraph by paragraph."""
    return Markup(_PARSER.render(text, {"reword": lambda paragraph: _URL.sub(r"<\g<0>>", translate(paragraph))}))


def with_code(message: str) -> Markup:
    """One of Wakeline's own messages, in which only backticks mean anything."""
    parts = message.split("`")
    return Markup().join(Markup("<code>{}</code>").format(part) if i % 2 else part for i, part in enumerate(parts))
