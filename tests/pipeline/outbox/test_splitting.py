import pytest
import regex
from hypothesis import given, settings
from hypothesis import strategies as st
from markdown_it import MarkdownIt

from wakeline.adapters.api import utf16_length
from wakeline.pipeline.outbox.splitting import split_markdown

CLUSTERS = ["👨‍👩‍👧‍👦", "🇯🇵", "e\u0301", "👍🏽", "각", "字"]


def utf8_length(text):
    return len(text.encode())


def escaped_length(text):
    return len(text) + 4 * text.count("&") + 7


def code_of(parts):
    return [
        (token.info, token.content) for part in parts for token in MarkdownIt().parse(part) if token.type == "fence"
    ]


def test_text_that_fits_is_returned_whole_after_one_measure():
    measured = []
    assert split_markdown(" a\n", 3, lambda text: measured.append(text) or 3) == [" a\n"]
    assert measured == [" a\n"]


@pytest.mark.parametrize("text", ["", " \n", " " * 100])
def test_blank_text_has_no_parts(text):
    assert split_markdown(text, 10, len) == []


@pytest.mark.parametrize(
    ("text", "parts"),
    [
        ("one two\n\nthree\nfour five six", ["one two", "three\nfour five six"]),
        ("one two\r\n\r\nthree\r\nfour five", ["one two", "three\r\nfour five"]),
        ("one two\nthree four five six", ["one two", "three four five six"]),
        ("one two three four five six", ["one two three four", "five six"]),
        ("x" * 30, ["x" * 20, "x" * 10]),
        ("a" + " " * 100 + "b", ["a", "b"]),
    ],
)
def test_the_best_boundary_is_used(text, parts):
    assert split_markdown(text, 20, len) == parts


@pytest.mark.parametrize("cluster", CLUSTERS)
@pytest.mark.parametrize("limit", [29, 30, 31])
def test_clusters_stay_whole(cluster, limit):
    parts = split_markdown(cluster * 40, limit, utf8_length)
    assert "".join(parts) == cluster * 40
    assert {piece for part in parts for piece in regex.findall(r"\X", part)} == {cluster}


def test_a_cluster_beyond_the_limit_is_cut_rather_than_lost():
    text = "e" + "\u0301" * 50
    assert "".join(split_markdown(text, 10, len)) == text


def test_a_limit_below_one_character_is_refused():
    with pytest.raises(ValueError, match="no room"):
        split_markdown("😀😀", 1, utf16_length)


@pytest.mark.parametrize(("before", "indent"), [("Look:\n", ""), ("- a\n  - b\n", "    "), ("> a\n", "> ")])
@pytest.mark.parametrize("marker", ["````", "~~~"])
def test_a_long_fence_is_closed_and_reopened_with_its_language(before, indent, marker):
    lines = [f"    line({number})" for number in range(30)] + ["```"]
    fence = "".join(f"{indent}{line}\n" for line in [f"{marker}python", *lines, marker])
    parts = split_markdown(f"{before}{fence}\nDone.", 100, len)
    assert {language for language, _ in code_of(parts)} == {"python"}
    assert "".join(code for _, code in code_of(parts)).splitlines() == lines
    assert parts[-1].endswith("Done.")


def test_a_fence_that_fits_is_not_cut_and_keeps_its_neighbours():
    fence = "```sh\nls\n\npwd\n```"
    assert split_markdown(f"{'word ' * 7}\n{fence}\nafter", 40, len) == [("word " * 7).strip(), f"{fence}\nafter"]


@pytest.mark.parametrize("text", ["`" * 500 + "\nx\n", "```" + "x" * 500 + "\ny\n```"])
def test_an_oversized_fence_line_is_cut_as_text(text):
    assert "".join("".join(split_markdown(text, 50, len)).split()) == "".join(text.split())


words = st.lists(st.sampled_from([*CLUSTERS, "word", "&", " ", " ", "\n", "\n\n", "\r\n", "**", "x" * 70]), max_size=40)
prose = words.map("".join)
blocks = st.lists(prose | prose.map(lambda code: f"```py\n{code}\n```"), max_size=6)


@settings(derandomize=True, database=None, deadline=None, max_examples=200)
@given(blocks, st.integers(50, 200), st.sampled_from([len, utf16_length, utf8_length, escaped_length]))
def test_parts_fit_and_keep_all_content(blocks, limit, measure):
    def content(text):
        return regex.findall(r"\X", regex.sub(r"```(py)?", "", text))

    def visible(texts):
        return [cluster for text in texts for cluster in content(text) if cluster.strip()]

    text = "\n".join(blocks)
    parts = split_markdown(text, limit, measure)
    assert all(part.strip() and measure(part) <= limit for part in parts)
    assert all(part.count("```") == 2 * part.count("```py") for part in parts)
    assert visible(parts) == visible([text])
    assert visible(code for _, code in code_of(parts)) == visible(code for _, code in code_of([text]))


@pytest.mark.parametrize("unit", ["x", "&", "🇯🇵", "a b\n\n", "\u0301", "```py\nprint(1, 2, 3, 4, 5, 6, 7)\n```\n"])
def test_the_text_measured_grows_no_faster_than_the_text(unit):
    text = unit * ((1 << 18) // len(unit))
    measured = []
    parts = split_markdown(text, 4096, lambda part: measured.append(len(part)) or escaped_length(part))
    assert sum(measured) < 8 * len(text)
    assert len(parts) < 3 * escaped_length(text) / 4096


def test_a_long_fence_is_not_repeated_around_every_few_characters():
    fence = "`" * 995
    assert len(split_markdown(f"{fence}\n{'a' * 10_000}\n{fence}", 2000, len)) < 10


def test_code_whose_fence_leaves_no_room_for_a_costly_character_is_cut_as_text():
    parts = split_markdown("```\n&&&&\n```", 17, escaped_length)
    assert "".join(parts).count("&") == 4 and max(map(escaped_length, parts)) <= 17
