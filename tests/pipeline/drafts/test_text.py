import pytest

from wakeline.pipeline.drafts.text import cleaned, for_provider, mentions_somebody

REPLY = """# Plan

Use **bold with `code`** and _slanted_ ~~old~~ words, a [link](https://example.org/a_b), snake_case and 2 * 3.
Ask @ada or <@U1> <!here> <at id=all></at> &amp; more.

- one
  ```py
  x = a ** 2  # `tick
  ```
1. two

| a | b |
|---|---|
| 1 | 2 |

No more."""


@pytest.mark.parametrize("silence", ["NO_REPLY", "**no_reply**", "\ufeff `NO_REPLY`.\r\n", "\n\nNO_REPLY\n"])
@pytest.mark.parametrize("append_only", [False, True])
def test_no_beginning_of_a_silent_reply_is_shown(silence, append_only):
    assert {cleaned(silence[:end], append_only=append_only) for end in range(len(silence) + 1)} == {""}


@pytest.mark.parametrize(
    ("raw", "closed", "held_back"),
    [
        ("Nothing", "Nothing", "Nothing"),
        ("Let me see.\nNO_RE", "Let me see.", "Let me see."),
        ("Let me see.\nNO_REPLY", "", ""),
        ("It is **very", "It is **very**", "It is"),
        ("It is **very*", "It is **very**", "It is"),
        ("It is **", "It is", "It is"),
        ("**a _b ~~c", "**a _b ~~c~~_**", ""),
        ("Run `ls *", "Run `ls *`", "Run"),
        ("Run `a[0", "Run `a[0`", "Run"),
        ("See [the docs](https://exa", "See the docs", "See"),
        ("snake_case and 2 * 3", "snake_case and 2 * 3", "snake_case and 2 * 3"),
        ("Code:\n```py\nx = **", "Code:\n```py\nx = **\n```", "Code:\n```py\nx = **"),
        ("````\n```\nx", "````\n```\nx\n````", "````\n```\nx"),
        ("- a\n  ```\n  x", "- a\n  ```\n  x\n  ```", "- a\n  ```\n  x"),
        ("```\nx\n```\nDone *now", "```\nx\n```\nDone *now*", "```\nx\n```\nDone"),
        ("List:\n1.", "List:", "List:"),
        ("Table:\n\n| a | b |\n|--", "Table:", "Table:"),
        ("Hi <@U0", "Hi", "Hi"),
    ],
)
def test_open_markup_is_closed_or_held_back(raw, closed, held_back):
    assert (cleaned(raw).rstrip(), cleaned(raw, append_only=True).rstrip()) == (closed, held_back)


@pytest.mark.parametrize("limit", [60, 1000])
def test_an_append_only_text_never_contradicts_an_earlier_one(limit):
    shown = ""
    for end in range(len(REPLY) + 1):
        text = for_provider(REPLY[:end], limit, len, append_only=True)
        assert len(text) <= limit and (text.startswith(shown) or shown.startswith(text)), REPLY[:end]
        shown = max(shown, text, key=len)
    assert shown.replace("\u200b", "") == REPLY if limit > len(REPLY) else len(shown) > limit / 2


@pytest.mark.parametrize(
    "mention", ["@ada", "<@U1>", "<@&7>", "<!here>", "<at id=all>", "你好@ada", "[a](tg://user?id=1)"]
)
def test_a_mention_is_broken(mention):
    text = for_provider(f"Hi {mention} there", 100, len, append_only=False)
    assert mention not in text and text.replace("\u200b", "") == f"Hi {mention} there"


def test_a_long_text_keeps_its_beginning_within_the_providers_measure():
    text = for_provider("```\n" + "字" * 5000, 2000, lambda it: len(it.encode()), append_only=False)
    assert text.startswith("```\n字") and text.endswith("字\n```\n…") and 1500 < len(text.encode()) <= 2000


def test_only_prose_mentions_somebody():
    assert mentions_somebody("Over to <@200>") and mentions_somebody("- ask @ada")
    assert not mentions_somebody("a@example.org, `@cache`\n```\n@cache\n```")
