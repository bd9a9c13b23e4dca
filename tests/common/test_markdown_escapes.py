"""Formatting that was meant stays, and every other character is shown."""

import pytest

from tests.support import renderers
from wakeline.adapters.discord.markdown import render as to_discord
from wakeline.adapters.github.markdown import marked
from wakeline.adapters.lark.markdown import to_lark
from wakeline.adapters.slack.markdown import to_slack
from wakeline.adapters.teams.markdown import to_teams
from wakeline.adapters.telegram.markdown import render as to_telegram
from wakeline.common.markdown_escapes import keep_visible
from wakeline.common.markdown_html import markdown as to_html
from wakeline.testing.untidy_text import first_lost, untidy_replies

READERS = {
    "console": lambda text: renderers.visible(str(to_html(text))),
    "discord": lambda text: renderers.discord(to_discord(text)),
    "github": lambda text: renderers.github(marked(text, "0" * 24)),
    "teams": lambda text: renderers.with_html(to_teams(text)),
    "lark": lambda text: renderers.with_html(to_lark(text)),
    "slack": lambda text: renderers.slack(to_slack(text)),
    "telegram": lambda text: to_telegram(text).text,
}


@pytest.mark.parametrize("reader", READERS)
def test_no_fragment_of_an_untidy_reply_is_lost(reader):
    for reply, fragments in untidy_replies(400, seed=1):
        assert first_lost(fragments, READERS[reader](reply)) is None, reply


@pytest.mark.parametrize("reader", READERS)
@pytest.mark.parametrize(
    ("reply", "fragments"),
    [
        ("|a|b|\n|-|-|\n|1|2|extra|\n|`x|y`|z|", ["1", "2", "extra", "x", "y", "z"]),
        ("Sources:\n\n[1]: https://example.com/a", ["[1]: https://example.com/a"]),
        ("3. three\n7. seven", ["three", "7. seven"]),
        (">= 3 works\n\n>>> print(1)", [">= 3", ">>> print(1)"]),
        ("make \\\n  all", ["make \\", "all"]),
        (r"a \*star\* and snake\_case", ["a *star* and snake_case"]),
    ],
)
def test_what_a_block_would_swallow_is_shown(reader, reply, fragments):
    assert first_lost(fragments, READERS[reader](reply)) is None


@pytest.mark.parametrize(
    "reply",
    [
        "**bold**, *italic*, _italic_, __two words__, ***both***, ~~gone~~ and **API**s",
        "これは**重要**です (**note**) **/api/users** **`code`**: done.**Next**",
        "`__init__` and ``a*b*c``\n\n```\n2*3*4 C:\\.x\n```\n\n    __main__",
        "[a_b](https://example.com/__x__) <https://example.com/*a*> https://example.com/a_b [x][1]\n\n[1]: https://a.example",
        "* one\n* two\n\n1. a\n1. b\n\n> quote\n\n***\n\n|a|b|\n|-|-|\n|2 * 3|snake_case|",
    ],
)
def test_formatting_that_was_meant_is_left_alone(reply):
    assert keep_visible(reply) == reply


def test_names_keep_their_underscores_beside_bold():
    shown = to_telegram("Edit __init__.py and app/__main__.py, **not** `__about__.py`.")
    assert shown.text == "Edit __init__.py and app/__main__.py, not __about__.py."
    assert [(it["type"], it["offset"], it["length"]) for it in shown.entities] == [("bold", 38, 3), ("code", 42, 12)]


def test_a_target_that_a_chat_cannot_link_to_is_shown():
    assert to_telegram("See [the file](src/__init__.py).").text == "See [the file](src/__init__.py)."
