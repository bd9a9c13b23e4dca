import pytest

from wakeline.console.markup import guide, markdown, with_code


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
    html = guide(str, "Open https://example.com/apps, then\ntype `https://example.com/x` here.")
    assert html.count('<a href="https://example.com/apps"') == html.count("<a ") == 1
