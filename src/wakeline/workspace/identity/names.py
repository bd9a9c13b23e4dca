"""Normalises and validates the names that people type and that appear in URLs."""

import re
import unicodedata

from wakeline.errors import BadRequest
from wakeline.i18n import msg

_HANDLE = re.compile(r"[^\W_][\w.-]{0,63}")
MAX_DISPLAY_NAME = 200
# Python sorts a run of combining marks in quadratic time, so long text is normalised in pieces, cut after a space where
# possible.
_PIECE_LENGTH = 128
_PIECE = re.compile(rf".{{1,{_PIECE_LENGTH}}}(?<=\s)|.{{1,{_PIECE_LENGTH}}}", re.DOTALL)


def normalised(text: str) -> str:
    """Returns the NFKC form of `text`, in linear time."""
    if len(text) <= _PIECE_LENGTH or text.isascii():
        return unicodedata.normalize("NFKC", text)
    return "".join(unicodedata.normalize("NFKC", piece) for piece in _PIECE.findall(text))


def fold(text: str) -> str:
    """Normalises text for comparison, ignoring case, character width and surrounding space."""
    return normalised(text).strip().casefold()


def handle(field: str, text: str) -> str:
    folded = fold(text)
    # Many scripts write vowels as combining marks, which `\w` leaves out.
    letters = "".join(char for char in folded if not unicodedata.category(char).startswith("M"))
    if not _HANDLE.fullmatch(letters) or len(folded) > 64:
        raise BadRequest(
            msg(
                "`{field}` must be 1 to 64 letters, digits, `.`, `_` or `-`, starting with a letter or digit",
                field=field,
            )
        )
    return folded


def display_name(text: str) -> str:
    name = " ".join(text.split())
    if not 0 < len(name) <= MAX_DISPLAY_NAME:
        raise BadRequest(msg("`name` must have 1 to {max_display_name} characters", max_display_name=MAX_DISPLAY_NAME))
    return name
