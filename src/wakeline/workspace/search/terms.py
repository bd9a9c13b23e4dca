"""Turns a text or a query into the index's terms, in the same way for both engines.

A term is a short digest, not a word, because an engine keeps deleted terms in its files until it next merges them.
Terms therefore only narrow a search down, and `Query.patterns` then checks each match against the text itself.
"""

import re
import unicodedata
from collections.abc import Iterable
from zlib import crc32

from msgspec import Struct

# A `tsvector` holds up to 1 MB, which the terms of no text of this length exceed.
MAX_LENGTH = 100_000
_MAX_QUERY_LENGTH = 200
# A word is indexed by its first 3, 5 and 8 letters, so that its beginning finds it.
_PREFIXES = (3, 5, 8)
# Thai, Lao, Burmese, Khmer, Japanese, Chinese and Korean do not set each word apart, so pairs of letters are indexed.
_UNSPACED = (
    "\u0e01-\u0eff\u1000-\u109f\u1780-\u17ff\u3005-\u3007\u3041-\u30fa\u30fc-\u30ff\u3400-\u9fff\uac00-\ud7af"
    "\U00020000-\U000323af"
)
_LETTER = rf"[^\W_{_UNSPACED}]"
_RUN = re.compile(rf"([{_UNSPACED}]+)|({_LETTER}+)")
_PHRASE = re.compile(r'["“”]([^"“”]*)["“”]|([^\s"“”]+)')
_ACCENTS = re.compile("[\u0300-\u036f]")


class _Folding(dict[int, str]):
    """Maps each letter to one without case or accent, so that a place in a folded text is that in the text."""

    def __missing__(self, code: int) -> str:
        bare = _ACCENTS.sub("", unicodedata.normalize("NFD", chr(code).casefold()))
        self[code] = bare if len(bare) == 1 else chr(code).lower()[0]
        return self[code]


_FOLDING = _Folding()


def normalized(text: str) -> str:
    """The part of a text that is searched, with full-width and half-width letters in their usual form."""
    return unicodedata.normalize("NFKC", text[:MAX_LENGTH])[:MAX_LENGTH]


def folded(normal: str) -> str:
    return normal.translate(_FOLDING)


def pieces_of(text: str) -> set[str]:
    """All that a query can find the text by."""
    pieces: set[str] = set()
    for unspaced, word in set(_RUN.findall(folded(normalized(text)))):
        pieces.update([word[:length] for length in _PREFIXES] if word else [*unspaced, *_pairs(unspaced)])
    return pieces


def terms_of(workspace_id: str, pieces: Iterable[str]) -> set[str]:
    """The same word gives each workspace another term, so that a search does not read the others' matches."""
    seed = crc32(workspace_id.encode())
    return {f"{crc32(piece.encode(), seed) >> 4:07x}" for piece in pieces}


class Query(Struct, frozen=True):
    pieces: set[str]
    patterns: list[re.Pattern[str]]
    """One for each word or quoted phrase. All of them must be found in a folded text."""


def parse_query(typed: str) -> Query:
    query = Query(set(), [])
    for quoted, bare in _PHRASE.findall(folded(normalized(typed[:_MAX_QUERY_LENGTH]))):
        if runs := _RUN.findall(quoted or bare):
            for unspaced, word in runs:
                query.pieces.update([_longest_prefix(word)] if word else _pairs(unspaced) or [unspaced])
            word_start = f"(?<!{_LETTER})" if runs[0][1] else ""
            query.patterns.append(re.compile(word_start + r"[\W_]{0,20}".join(re.escape(a or b) for a, b in runs)))
    return query


def _longest_prefix(word: str) -> str:
    return word[: max((length for length in _PREFIXES if length <= len(word)), default=len(word))]


def _pairs(run: str) -> list[str]:
    return [run[start : start + 2] for start in range(len(run) - 1)]
