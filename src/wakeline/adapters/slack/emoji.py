"""Finds Slack's name for an emoji. Slack uses the short names of the emoji-data set."""

from functools import cache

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
    # The import parses a large file, so it waits for the first reaction.
    from emoji_data_python import emoji_data  # type: ignore[import-untyped]

    by_character = {it.char.translate(_UNMARKED): it.short_name for it in emoji_data if it.short_name}
    return by_character, frozenset(name for it in emoji_data for name in it.short_names)
