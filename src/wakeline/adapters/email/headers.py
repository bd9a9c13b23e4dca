"""Reads a mail's headers and charsets, however they are malformed."""

import codecs
import re
from contextlib import suppress
from email.errors import HeaderParseError
from email.header import decode_header
from email.message import Message
from email.utils import getaddresses

_LONGEST_HEADER = 20_000
_LONGEST_ADDRESS = 254
_ADDRESS = re.compile(r"[a-z0-9#$&'*+/=?^_`{|}~.-]+@[a-z0-9-]+(?:\.[a-z0-9-]+)*")
_MESSAGE_ID = re.compile(r"<([!-;=?-~]{1,250})>")
_WORD = r"=\?[\w*.:-]++\?[bq]\?[ ->@-~]*+\?="
_ENCODED_WORDS = re.compile(rf"{_WORD}(?:\s*+{_WORD})*", re.IGNORECASE | re.ASCII)
# Senders name the first charset and use characters of the second.
_SUPERSETS = {
    "ascii": "utf-8",
    "iso8859-1": "cp1252",
    "gb2312": "gb18030",
    "gbk": "gb18030",
    "shift_jis": "cp932",
    "iso2022_jp": "iso2022_jp_ext",
    "euc_kr": "cp949",
}
_NOT_CHARSETS = frozenset({"idna", "punycode", "unicode-escape", "raw-unicode-escape"})


def is_address(text: str) -> bool:
    """Whether `text` is one lower-case ASCII address, and so safe in a header and in an SMTP command."""
    return len(text) <= _LONGEST_ADDRESS and bool(_ADDRESS.fullmatch(text))


def decode(content: bytes, charset: str | None) -> str:
    """An unknown charset is read as UTF-8. What cannot be read becomes U+FFFD."""
    with suppress(LookupError, ValueError):
        name = codecs.lookup(charset or "utf-8").name
        if name not in _NOT_CHARSETS:
            return content.decode(_SUPERSETS.get(name, name), "replace").encode(errors="replace").decode()
    return content.decode(errors="replace")


def every(mail: Message, name: str) -> list[str]:
    """Each header of this lower-case name, topmost first. Encoded words stay encoded, so they cannot pass for syntax.

    A header that is too long reads as empty, since its start alone may mean something else.
    """
    found = (str(value) for key, value in mail.raw_items() if key.lower() == name)
    return [" ".join(_as_utf8(value).split()) if len(value) <= _LONGEST_HEADER else "" for value in found]


def first(mail: Message, name: str) -> str:
    return next(iter(every(mail, name)), "")


def readable(value: str) -> str:
    """Decodes a header's encoded words, into one line."""
    return " ".join(_ENCODED_WORDS.sub(_decode_words, _as_utf8(value)).split())


def mailboxes(mail: Message, name: str) -> list[tuple[str, str]]:
    """The names and the lower-case addresses in the header."""
    try:
        found = getaddresses([first(mail, name)])
    except RecursionError:  # Comments inside comments.
        return []
    return [(readable(person), address.lower()) for person, address in found if address]


def message_ids(mail: Message, name: str) -> list[str]:
    """The ids in the header, without their angle brackets."""
    return _MESSAGE_ID.findall(first(mail, name))


def _as_utf8(value: str) -> str:
    return value.encode(errors="surrogateescape").decode(errors="replace")


def _decode_words(words: re.Match[str]) -> str:
    try:
        parts = decode_header(words[0])
    except HeaderParseError:
        return words[0]
    return "".join(decode(part, charset) if isinstance(part, bytes) else part for part, charset in parts)
