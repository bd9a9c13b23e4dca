"""What each provider's client shows of its Markdown, by a parser other than the one that Wakeline uses."""

import html
import re

from markdown_it import MarkdownIt


def _shown(markdown, *, tags, swallowed=()):
    """`swallowed` are the provider's own paired marks, which vanish in prose unless they are escaped."""
    parser = MarkdownIt("commonmark", {"html": tags}).enable(["table", "strikethrough"]).disable("text_join")
    tokens = parser.parse(markdown)
    for token in (child for block in tokens for child in block.children or ()):
        if token.type == "text_special":
            token.type = "text"
        elif token.type == "text":
            for mark in swallowed:
                token.content = re.sub(mark, r"\1", token.content)
    return visible(parser.renderer.render(tokens, parser.options, {}))


def visible(page):
    return html.unescape(re.sub(r"<[^<>]*>", "", page)).strip()


def slack(markdown):
    return _shown(markdown, tags=False)


def discord(markdown):
    return _shown(markdown, tags=False, swallowed=[r"\|\|(.+?)\|\|", r"__(.+?)__(?!\S*\.py)"])


def github(markdown):
    return _shown(markdown, tags=True, swallowed=[r"\$(\S[^$]*)\$", r"~(\S[^~]*)(?<=\S)~"])


def with_html(markdown):
    return _shown(markdown, tags=True)


def whatsapp(text):
    """Not Markdown: a mark counts where it touches its text and no letter outside. Code is shown as it is."""
    parts = re.split(r"```(.+?)```|`([^`\n]+)`", text, flags=re.DOTALL)
    address_or_marked = r"(https?://\S+)|(?<![^\W_])([*_~])(\S(?:.*?\S)??)\2(?![^\W_])"
    return "".join(
        (part or "") if index % 3 else re.sub(address_or_marked, r"\1\3", part) for index, part in enumerate(parts)
    )


def dingtalk(markdown):
    """A plain message has no tables or code blocks, and its lines are joined unless a line break is marked."""
    parser = MarkdownIt("commonmark").disable(["fence", "code"])
    parser.add_render_rule("softbreak", lambda *_: " ")
    return visible(parser.render(markdown))
