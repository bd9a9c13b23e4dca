"""Targets that take text: Markdown for the console and the providers, splitting, providers' markup and commands."""

import re
from contextlib import suppress
from html.parser import HTMLParser
from types import SimpleNamespace

from fuzz.target import Target
from wakeline.adapters.api import BadRequest, Card, Option, utf16_length
from wakeline.adapters.dingtalk import markdown as dingtalk
from wakeline.adapters.discord import markdown as discord
from wakeline.adapters.github import markdown as github
from wakeline.adapters.lark import markdown as lark
from wakeline.adapters.slack import markdown as slack
from wakeline.adapters.teams import markdown as teams
from wakeline.adapters.teams import message_html as teams_reading
from wakeline.adapters.telegram import markdown as telegram
from wakeline.common.markdown_html import markdown
from wakeline.pipeline.inbound import commands
from wakeline.pipeline.outbox.splitting import split_markdown
from wakeline.wire import json
from wakeline.workspace.board.mentions import with_plain_mentions

# A letter with no meaning in any markup. Each one in a text must still be there afterwards.
_MARK = "ж"
_MARKDOWN = [
    "# ж\n\n**ж** _ж_ ~~ж~~ ~ж~ `ж` ж  \nж\n\n---\nж\n===\n#### ж ##",
    "> ж\n> - ж\n>   1. ж\n\n- [ ] ж\n\n  ж\n\n      ж\n",
    "| ж | ж |\n|:-:|--:|\n| ж | `ж\\|` |\n| ж |\n",
    "```py\nж\n```\n- ~~~\n  ж\n  ~~~\r\nж",
    '[ж](https://a.example/b "c") ![ж](https://a.example) <https://a.example> <a@b.example> [a]\n\n[a]: /b',
    "[ж](javascript:a) <data:a> @[ж](user:1) <b onclick=a>ж</b> <!-- ж --> &amp; &#60; \\< List<T> $ж$ || ж",
    "@org/team `@scope/name` <!channel> @here <at id=all>ж</at> 👨‍👩‍👧 🇯🇵 e\u0301 字。",
]
_HTML = [
    '<p><at id="0">ж</at>&nbsp;<a href="https://a.example">ж</a><br></p><pre>ж</pre><img src="a"><!-- a -->',
    '<blockquote itemtype="a/Reply" itemid="1"><b itemprop="mri" itemid="2">a</b></blockquote><li><td>ж</td></li>',
    "<script>a</script><textarea>a</textarea><![CDATA[a]]><?a?>&#x41;&#65;",
    "<@U1> <#C1|a> <!here> <https://a.example|ж> <mailto:a@b|a@b> &lt;",
]
_COMMANDS = ["/stop", "@ann, ！ＮＥＷ start over", "<@U1> Ann Lee: !steer@bot left\nnow", "\ufeff@bot /cwd. a"]
_BINDING = SimpleNamespace(agent_uid="ann", agent_name="Ann Lee")
_CARD = Card("card_1", (Option("1", "Yes"),))
_KEY = "0" * 24
_STRETCHED_LENGTH = 20_000


def _text(data):
    return json.storable(data.decode(errors="replace"))


def _may_hide_text(text):
    """By Markdown's own rules, these are not shown: a link's target, a fence's language and a row's extra cells."""
    return any(sign in text for sign in ("](", "]:", "```", "~~~", "|"))


class _Page(HTMLParser):
    _TAGS = re.compile(r"p|br|hr|h[1-6]|em|strong|s|code|pre|blockquote|[ou]l|li|table|thead|tbody|t[rhd]|a|span")
    _ATTRIBUTES = frozenset({"class", "href", "title", "rel", "target", "tabindex", "start", "aria-label"})

    def __init__(self):
        super().__init__()
        self.opened, self.text = [], ""

    def handle_starttag(self, tag, attrs):
        if tag == "input":  # A task list's box.
            assert ("type", "checkbox") in attrs and "disabled" in dict(attrs), attrs
            assert dict(attrs).keys() <= {"type", "disabled", "checked", "aria-label"}, attrs
            return
        assert self._TAGS.fullmatch(tag) and dict(attrs).keys() <= self._ATTRIBUTES, (tag, attrs)
        as_a_browser_reads = re.sub(r"[\x00- ]", "", dict(attrs).get("href") or "").lower()
        assert not as_a_browser_reads.startswith(("javascript:", "vbscript:", "data:", "file:")), attrs
        if tag not in ("br", "hr"):
            self.opened.append(tag)

    def handle_endtag(self, tag):
        assert self.opened.pop() == tag

    def handle_data(self, data):
        self.text += data


def _page(html):
    page = _Page()
    page.feed(str(html))
    page.close()
    return page


def check_console(data):
    text = _text(data)
    html = markdown(text)
    page = _page(html)
    assert not page.opened and len(html) <= 16 * len(text) + 4000
    assert _may_hide_text(text) or page.text.count(_MARK) >= text.count(_MARK), "Text was lost"


def check_conversions(data):
    text = _text(data)
    shown = telegram.render(text)
    length = utf16_length(shown.text)
    assert all(0 <= it["offset"] <= it["offset"] + it["length"] <= length for it in shown.entities), shown
    assert length <= telegram.measure(text)
    html = markdown(text)
    # An address that the console shows as text is the target of a link for Telegram.
    if not (_may_hide_text(text) and (html.startswith('<p class="plain">') or "](" in html)):
        assert shown.text.count(_MARK) >= _page(html).text.count(_MARK), f"Telegram lost text: {shown}"

    for_teams, for_lark, for_github = teams.to_teams(text), lark.to_lark(text), github.marked(text, _KEY)
    for sent in (for_teams, for_lark, for_github, discord.render(text), slack.escaped(text), dingtalk.for_card(text)):
        assert sent.count(_MARK) == text.count(_MARK), f"Text was lost: {sent!r}"
    assert utf16_length(json.encode(for_teams).decode()) <= teams.measure(text)
    assert len(json.encode(json.encode(for_lark).decode())) <= lark.measure(text) + 3 * text.count("<")
    assert len(for_github) <= github.marked_length(text) and github.split_marker(for_github)[0] == _KEY
    assert not re.search(r"<at\b", for_lark, re.IGNORECASE), "Lark would ping"
    assert not re.search("<!(channel|everyone|here|subteam)", slack.without_broadcasts(text)), "Slack would ping"
    card = json.encode(teams.card_message(text, _CARD)).decode()
    assert _may_hide_text(text) or card.count(_MARK) == text.count(_MARK), "A card lost text"


def check_splitting(data):
    """The first two bytes choose the limit and its unit."""
    limit, unit = data[:2].ljust(2)
    limit, text = limit + 40, _text(data[2:])
    measure = (len, utf16_length, discord.measure, telegram.measure, lark.measure)[unit % 5]
    parts = split_markdown(text, limit, measure)
    assert all(part.strip() and measure(part) <= limit for part in parts), parts
    # A fence that is cut is opened again, with its language.
    assert "".join(parts).count(_MARK) >= text.count(_MARK), f"Text was lost: {parts}"
    if "```" not in text and "~~~" not in text:
        assert "".join("".join(parts).split()) == "".join(text.split())


def check_reading(data):
    text = data.decode(errors="surrogateescape")
    with suppress(BadRequest):
        read = teams_reading.read_html(text).text
        assert "<" in text or read.count(_MARK) >= text.count(_MARK), "Text was lost"
    assert "<quoted " in text or "<at " in text or teams_reading.read_plain(text).text.count(_MARK) == text.count(_MARK)
    assert len(slack.readable(text, {})) <= 2 * len(text)
    assert len(with_plain_mentions(text)) <= len(text)
    assert all(name == name.lower() for name in github.mentions(text))


def check_commands(data):
    text = _text(data)
    assert text.rstrip().endswith(commands.without_mentions(text, _BINDING))
    if command := commands.parse(text, _BINDING):
        assert command.name.isascii() and command.name.islower() and text.rstrip().endswith(command.argument)


def check_growth(data):
    """Each piece between NULs is repeated, so that work which grows faster than the text breaks the time limit."""
    pieces = [piece for piece in data.split(b"\0")[:3] if piece]
    stretched = b"".join(piece * max(1, _STRETCHED_LENGTH // len(pieces) // len(piece)) for piece in pieces)
    for check in (check_console, check_conversions, check_reading, check_commands):
        check(stretched)
    text = _text(stretched)
    assert all(len(part) <= 2000 for part in split_markdown(text, 2000, len))


def _seeds(texts):
    return [text.encode() for text in texts]


TARGETS = {
    "console": Target(check_console, _seeds(_MARKDOWN)),
    "conversions": Target(check_conversions, _seeds(_MARKDOWN)),
    "splitting": Target(check_splitting, _seeds(f"\x01{unit}{text * 2}" for unit in "01234" for text in _MARKDOWN)),
    "reading": Target(check_reading, _seeds(_HTML + _MARKDOWN)),
    "commands": Target(check_commands, _seeds(_COMMANDS)),
    "growth": Target(
        check_growth, _seeds(["[\0a\0](b)", "> \0a\n", "1. \0\n", "|a\0\n-|-\0\nb", "<a \0`a``", "@a/ \0*a_"])
    ),
}
