import threading

import pytest

from tests.support.markdown import COSTLY
from wakeline.adapters.api import commonmark, converted
from wakeline.adapters.dingtalk import markdown as dingtalk
from wakeline.adapters.discord import markdown as discord
from wakeline.adapters.github import markdown as github
from wakeline.adapters.lark.markdown import to_lark
from wakeline.adapters.teams.markdown import to_teams
from wakeline.adapters.telegram import markdown as telegram
from wakeline.pipeline.outbox.splitting import split_markdown

costly = pytest.mark.parametrize("text", COSTLY.values(), ids=COSTLY)
UNPARSABLE = COSTLY["wide tables of short rows"]


@costly
def test_telegram_sends_costly_markdown_as_it_was_written(text):
    assert telegram.render(text) == telegram.Formatted(text, [])


def test_telegram_does_not_pad_many_rows_to_one_wide_cell():
    text = f"|{'a' * 10_000}|\n|-|\n" + "|b|\n" * 1000
    assert telegram.render(text).text == text


@costly
@pytest.mark.parametrize("convert", [to_teams, to_lark, discord.render, dingtalk.for_message])
def test_a_conversion_keeps_the_text_and_about_its_size(convert, text):
    text = text[:36_000]
    sent = convert(text)
    assert sent.count("a") == text.count("a") and len(sent) < 3 * len(text)


@costly
def test_costly_markdown_with_a_fence_is_split_whole(text):
    text = text[:100_000]
    parts = split_markdown(f"{text}\n\n```\nb\n```", 2000, len)
    assert max(map(len, parts)) <= 2000 and "".join(parts).count("a") == text.count("a")


def test_text_that_is_not_parsed_is_still_made_harmless_and_still_mentions():
    assert "@org/team" not in github.marked(f"{UNPARSABLE}@org/team", "0" * 24)
    assert github.mentions(f"{UNPARSABLE}@Ann") == {"ann"}
    assert to_teams(f"{UNPARSABLE}List<T>").endswith("List&lt;T>")


@pytest.mark.parametrize("margin", [">", "> ", "- ", "12. "])
def test_nesting_is_parsed_64_deep_and_no_deeper(margin):
    assert [commonmark.is_parsable(f"{margin * depth}a") for depth in (64, 65)] == [True, False]


async def test_only_a_long_text_is_converted_off_the_event_loop():
    threads = [await converted(lambda _: threading.current_thread(), text) for text in ("a", "a" * 2000)]
    assert threads[0] is threading.current_thread() is not threads[1]


@pytest.mark.parametrize(("text", "shown"), [("a\n```\rb", "a\nb"), (r"C:\\<name>", r"C:\<name>"), (r"\<a>", "<a>")])
def test_telegram_loses_no_text(text, shown):
    assert telegram.render(text).text == shown
