"""Finds Slack's name for an emoji. Slack uses the short names of the emoji-data set."""

from functools import cache
from importlib.resources import files

from wakeline.adapters.api import emoji_character, emoji_name

_TONES = {chr(0x1F3FB + index): f"::skin-tone-{index + 2}" for index in range(5)}
_UNMARKED = str.maketrans(dict.fromkeys([*_TONES, "\ufe0f"]))


def slack_name(reaction: str) -> str:
    """`🤔`, `:thinking:` and `thinking_face` all give `thinking_face`. A custom emoji's name is kept."""
    by_character, known = _names()
    name, separator, given_tone = reaction.strip().strip(":").partition("::")
    if name in known:
        return name + separator + given_tone
    character = emoji_character(name)
    tone = next((suffix for mark, suffix in _TONES.items() if mark in character), separator + given_tone)
    plain = character.translate(_UNMARKED)
    return (by_character.get(plain) or emoji_name(plain)) + tone


@cache
def _names() -> tuple[dict[str, str], frozenset[str]]:
    lines = files(__package__).joinpath("emoji_names.txt").read_text("utf-8").splitlines()
    rows = [line.split(" ") for line in lines if not line.startswith("# ")]
    return {row[0]: row[1] for row in rows}, frozenset(name for row in rows for name in row[1:])
