"""Maps between emoji and those of Lark's own reactions that have a clear counterpart."""

from wakeline.adapters.api import emoji_character

_EMOJI = {
    "GLANCE": "👀",
    "THUMBSUP": "👍",
    "ThumbsDown": "👎",
    "OK": "👌",
    "DONE": "✅",
    "CheckMark": "✔️",
    "CrossMark": "❌",
    "HEART": "❤️",
    "SMILE": "😄",
    "LAUGH": "😆",
    "CRY": "😢",
    "THINKING": "🤔",
    "THANKS": "🙏",
    "APPLAUSE": "👏",
    "MUSCLE": "💪",
    "PARTY": "🎉",
    "Fire": "🔥",
    "Hundred": "💯",
    "Pin": "📌",
}
_NAMES = {character[0]: name for name, character in _EMOJI.items()}


def to_lark(reaction: str) -> str:
    """Any other name is passed on, so that Lark's own names work too."""
    character = emoji_character(reaction)
    return _NAMES.get(character[:1], character)


def from_lark(emoji_type: str) -> str:
    return _EMOJI.get(emoji_type, emoji_type)
