"""No visible character of a reply is lost in Teams, and a stream's text only grows."""

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from tests.fakes.teams import shown_text
from wakeline.adapters.teams.markdown import measure, settled_beginning, to_teams
from wakeline.pipeline.drafts.text import for_provider

# Each phrase as the agent writes it, and what a person must see of it.
PHRASES = {
    **{it: it for it in ("word", "你好", "😀", "__init__.py", "app/__main__.py", "__all__", "snake_case", "a < b")},
    **{it: it for it in ("List<T>", "2*3*4", "x**2", "src/**/*.py", "a&b", "#7", "https://a.invalid/__x__/y", "[1]")},
    "**bold** words": "bold words",
    "_Said so._": "Said so.",
    "`**kwargs`": "**kwargs",
    "`<b>__a__</b>`": "<b>__a__</b>",
    "[label](https://a.invalid)": "label",
}
BLOCKS = ["{}", "{}\n{}", "# {}", "- {}\n- {}", "1. {}", "> {}", "> # {}", "| {} | {} |\n|-|-|\n| {} | {} |"]
BLOCKS += ["```\n{}\n```", "[2]: https://a.invalid/source"]


@st.composite
def replies(draw):
    blocks, visible = [], []
    for layout in draw(st.lists(st.sampled_from(BLOCKS), min_size=1, max_size=4)):
        lines = [
            draw(st.lists(st.sampled_from(list(PHRASES)), min_size=1, max_size=3)) for _ in range(layout.count("{}"))
        ]
        blocks.append(layout.format(*map(" ".join, lines)))
        visible += [PHRASES[phrase] for line in lines for phrase in line] or [layout]
    return "\n\n".join(blocks), visible


@settings(derandomize=True, deadline=None, max_examples=300)
@given(replies())
def test_no_visible_character_is_lost(reply):
    markdown, visible = reply
    remaining = iter(shown_text(to_teams(markdown)))
    assert all(character in remaining for character in "".join(visible)), shown_text(to_teams(markdown))


@settings(derandomize=True, deadline=None, max_examples=150)
@given(replies())
def test_each_streamed_text_extends_the_last(reply):
    markdown, draft, shown = reply[0], "", ""
    for length in range(1, len(markdown) + 1):
        text = for_provider(markdown[:length], 36_000, measure, append_only=True)
        if text.startswith(draft):
            following = settled_beginning(text)
            assert following.startswith(shown), text
            draft, shown = text, following


@pytest.mark.parametrize(
    ("markdown", "seen"),
    [
        (
            "Edit __init__.py and app/__main__.py, **not** `__about__.py`.",
            "Edit __init__.py and app/__main__.py, not __about__.py.",
        ),
        ("# Use **kwargs", "Use **kwargs"),
        ("_Done._ __very good__", "Done. very good"),
        ("`a\nb` <T> `c`", "a   b <T> c"),
    ],
)
def test_marks_that_are_meant_to_be_seen_stay(markdown, seen):
    assert shown_text(to_teams(markdown)) == seen
