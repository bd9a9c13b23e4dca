"""Maps between emoji and Teams' reaction names."""

import re
import unicodedata

from wakeline.adapters.api import emoji_character

_NAMED = {"like": "👍", "heart": "❤️", "laugh": "😆", "surprised": "😮", "sad": "🙁", "angry": "😠", "launch": "🚀"}
_NAMES = {character[0]: name for name, character in _NAMED.items()}
# Most others are a code point and its Unicode name, such as `1f440_eyes`.
_CODED = re.compile(r"(1f[0-9a-f]{3}|2[0-9a-f]{3})_\w+")


def to_teams(reaction: str) -> str:
    character = emoji_character(reaction)
    if character.isascii():
        return character
    name = re.sub("[^a-z0-9]", "", unicodedata.name(character[0], "").lower())
    return _NAMES.get(character[0], f"{ord(character[0]):x}_{name}")


def from_teams(name: str) -> str:
    coded = _CODED.fullmatch(name)
    return chr(int(coded[1], 16)) if coded else _NAMED.get(name, name)
