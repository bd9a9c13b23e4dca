import pytest
from markupsafe import escape

from tests.support.markdown import COSTLY
from wakeline.common.markdown_html import markdown, page_budget
from wakeline.server.console.markup import guide, with_code


@pytest.mark.parametrize(
    ("text", "absent"),
    [
        ("<b onclick=go()>hi</b>", "<b"),
        ("[press](javascript:go())", "<a"),
        ("![pixel](https://example.com/pixel.png)", "<img"),
        ('```"><b>\ncode\n```', "<b>"),
        ("| a |\n|--:|\n| 1 |", "style="),
    ],
)
def test_markdown_gives_nothing_that_runs_or_loads(text, absent):
    assert absent not in markdown(text)


def test_a_mention_is_a_name_and_no_link():
    assert markdown("Hi @[Sam](user:1)") == '<p>Hi <span class="mention">Sam</span></p>\n'


def test_a_message_marks_only_its_code():
    assert with_code("`<a>` and <b>") == "<code>&lt;a&gt;</code> and &lt;b&gt;"


def test_a_guide_links_its_addresses_but_not_those_in_code():
    html = guide("Open https://example.com/apps, then\ntype `https://example.com/x` here.")
    assert html.count('<a href="https://example.com/apps"') == html.count("<a ") == 1


@pytest.mark.parametrize(
    "link", ["[a](JaVaScRiPt:go())", "[a](<javascript:go()>)", "[a](&#32;javascript&#58;go())", "<data:text/html,a>"]
)
def test_an_unsafe_link_stays_text_however_it_is_spelled(link):
    assert "<a" not in markdown(link)


@pytest.mark.parametrize(
    ("text", "html"),
    [
        ("<details>\n**a**", "<p>&lt;details&gt;<br>\n<strong>a</strong></p>\n"),
        ("~a~ ~~b~~ `<c>~![`", "<p>~a~ <s>b</s> <code>&lt;c&gt;~![</code></p>\n"),
        ('![a](<b c> "d\\"")', '<p>!<a href="b%20c" title="d&quot;" rel="noreferrer" target="_blank">a</a></p>\n'),
        ("[" * 100_000, f"<p>{'[' * 100_000}</p>\n"),
    ],
    ids=["tag", "tildes", "image", "brackets"],
)
def test_markdown_is_shown_as_written(text, html):
    assert markdown(text) == html


@pytest.mark.parametrize("text", COSTLY.values(), ids=COSTLY)
def test_markdown_past_a_bound_is_shown_whole_and_plain(text):
    assert markdown(text) == f'<p class="plain">{escape(text)}</p>\n'


def test_the_longest_document_is_formatted():
    section = (
        "## Title\n\nSome **bold** words, `code` and a [link](https://example.com) in a long sentence.\n\n- one\n\n"
    )
    assert markdown(section * (500_000 // len(section))).count("<h2>") == 500_000 // len(section)


def test_the_texts_of_a_page_share_one_budget_and_ordinary_ones_keep_their_formatting():
    table = "|a|b|\n|-|-|\n" + "|1|2|\n" * 4000
    with page_budget():
        shown = [markdown(table) for _ in range(50)]
        assert markdown("**a**") == "<p><strong>a</strong></p>\n"
    assert ["<table" in html for html in shown] == [True] * 4 + [False] * 46
    assert "<table" in markdown(table)


@pytest.mark.sqlite_only
async def test_a_page_of_long_tables_formats_only_what_its_budget_allows(visitor, task):
    path = f"/tasks/{task['uuid']}"
    for _ in range(6):
        await visitor.submit(f"{path}/comments", content="|a|b|\n|-|-|\n" + "|1|2|\n" * 4000)
    html = await visitor.text(path)
    assert (html.count("<table"), html.count('<p class="plain">')) == (4, 2)
