import pytest

from tests.support.markdown import COSTLY
from wakeline.common.chat_text import Marks, as_chat_text
from wakeline.testing.untidy_text import first_lost, untidy_replies


@pytest.mark.parametrize(
    ("markdown", "shown"),
    [
        ("# Plan\nDo **this** *now*, ~~not that~~", "Plan\n\nDo this now, ~~not that~~"),
        ("3. a\n   - b\n   - c\n4. d", "3. a\n  • b\n  • c\n4. d"),
        ("> a\n> b\n\n---\nc", "> a\n> b\n\n———\n\nc"),
        ("| a | b |\n|-|-|\n| 1 | `x` |", "a | b\n1 | x"),
        ("```py\nif a:\n    **b**\n```", "if a:\n    **b**"),
        ("[docs](https://a.example/~b) <https://a.example>", "docs (https://a.example/~b) https://a.example"),
        ("<a@b.example> [a](../b)", "a@b.example [a](../b)"),
        ("```\n```", "```\n```"),
        ("a\ud800", "a\ufffd"),
    ],
)
def test_plain_text_keeps_the_words_and_the_structure(markdown, shown):
    assert as_chat_text(markdown) == shown


def test_a_chats_marks_are_used_but_never_nested_in_themselves():
    marks = Marks(strong="*", emphasis="_", code="`")
    assert as_chat_text("## A **b**\n\n**c** *d* `e`", marks) == "A *b*\n\n*c* _d_ `e`"


def test_no_visible_character_is_lost():
    for reply, fragments in untidy_replies(500, seed=1):
        assert first_lost(fragments, as_chat_text(reply)) is None, reply


@pytest.mark.parametrize("text", COSTLY.values(), ids=COSTLY)
def test_costly_markdown_keeps_its_text_and_about_its_size(text):
    text = text[:20_000]
    shown = as_chat_text(text)
    assert shown.count("a") == text.count("a") and len(shown) < 3 * len(text)
