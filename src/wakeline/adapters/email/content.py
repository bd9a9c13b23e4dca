"""Reads a mail's MIME parts: its text, its files and the mails inside it."""

import itertools
import mimetypes
from dataclasses import dataclass, field
from email.message import Message
from email.parser import BytesParser

from wakeline.adapters.api import AttachedFile, Attachment, Embed, Forward, Part, Placeholder, Subject, Text
from wakeline.adapters.email.headers import decode, first, readable
from wakeline.adapters.email.html_text import html_to_text

MAX_MAIL_BYTES = 40 << 20

_MAX_HEAD_BYTES = 256 << 10
_MAX_LINES = 1_000_000
_MAX_PARTS = 500
_MAX_TEXT_BYTES = 1 << 20
_MAX_DEPTH = 20
_LONGEST_PARAMETERS = 4000
_MOST_PARAMETERS = 64
_SIGNATURES = frozenset({"application/pgp-signature", "application/pkcs7-signature", "application/x-pkcs7-signature"})
_ENCRYPTED = frozenset({"multipart/encrypted", "application/pkcs7-mime", "application/x-pkcs7-mime"})


class TooComplex(Exception):
    """The mail would take too much time or memory to read."""


class _Part(Message):
    def set_raw(self, name: str, value: str) -> None:
        # The standard library takes quadratic time to split a header into its parameters.
        if name.lower().startswith("content-"):
            value = ";".join(value[:_LONGEST_PARAMETERS].split(";")[:_MOST_PARAMETERS])
        super().set_raw(name, value)


def parse_head(raw: bytes) -> Message:
    return BytesParser(_Part).parsebytes(raw[:_MAX_HEAD_BYTES], headersonly=True)


def parse(raw: bytes) -> Message:
    made = itertools.count()

    def new_part() -> Message:
        if next(made) > _MAX_PARTS:
            raise TooComplex
        return _Part()

    # The parser compares each line with the boundary of every part that it is inside.
    nested = min(raw.lower().count(b"multipart/"), _MAX_PARTS)
    if (raw.count(b"\n") + raw.count(b"\r") - raw.count(b"\r\n")) * max(nested / _MAX_DEPTH, 1) > _MAX_LINES:
        raise TooComplex
    try:
        return BytesParser(new_part).parsebytes(raw)
    except (RecursionError, ValueError, TypeError):
        raise TooComplex from None


def bytes_of(part: Message) -> bytes:
    content = part.get_payload(decode=True)
    return content if isinstance(content, bytes) else b""


def inner_parts(part: Message) -> list[Message]:
    payload = part.get_payload() if part.is_multipart() else []
    return [inner for inner in payload if isinstance(inner, Message)]


@dataclass
class Body:
    texts: list[str] = field(default_factory=list)
    parts: list[Part] = field(default_factory=list)

    @property
    def text(self) -> str:
        return "\n\n".join(filter(None, self.texts))


class BodyReader:
    """A file's `ref` is `place`, a colon, and the number of its part in `Message.walk`."""

    def __init__(self, mail: Message, place: str) -> None:
        self._refs = {id(part): f"{place}:{number}" for number, part in enumerate(mail.walk())}
        self._text_bytes_left = _MAX_TEXT_BYTES

    def read(self, part: Message, depth: int = 0) -> Body:
        kind, inner = part.get_content_type(), inner_parts(part)
        if depth > _MAX_DEPTH:
            return Body(parts=[Placeholder("content that is nested too deeply")])
        if kind in _ENCRYPTED:
            return Body(parts=[Placeholder("an encrypted mail")])
        if kind in _SIGNATURES:
            return Body()
        if kind == "message/rfc822" and inner:
            return Body(parts=[self._forward(inner[0], depth)])
        if kind == "multipart/alternative":
            return self._alternatives(inner, depth)
        if inner:
            bodies = [self.read(it, depth + 1) for it in inner]
            return Body([text for it in bodies for text in it.texts], [found for it in bodies for found in it.parts])
        # A multipart without its boundary has no parts, and is shown as it is.
        is_text = kind in ("text/plain", "text/html") or kind.startswith("multipart/")
        if is_text and part.get_content_disposition() != "attachment" and not part.get_filename():
            return self._text(part)
        return Body(parts=[self._file(part)])

    def _alternatives(self, versions: list[Message], depth: int) -> Body:
        """The text of the plainest version that has any, and the files of all."""
        bodies = [
            self.read(it, depth + 1) for it in sorted(versions, key=lambda it: it.get_content_type() != "text/plain")
        ]
        texts = next((it.texts for it in bodies if it.text), [])
        return Body(texts, [part for it in bodies for part in it.parts])

    def _text(self, part: Message) -> Body:
        content = bytes_of(part)
        kept = content[: self._text_bytes_left]
        self._text_bytes_left -= len(kept)
        text = decode(kept, part.get_content_charset()).replace("\r\n", "\n")
        if part.get_content_type() == "text/html":
            text = html_to_text(text)
        elif str(part.get_param("format")).lower() == "flowed":
            text = _unwrapped(text, keeps_space=str(part.get_param("delsp")).lower() != "yes")
        cut: list[Part] = [Placeholder("the rest of a text that is too long")] if len(kept) < len(content) else []
        return Body([text.strip()], cut)

    def _file(self, part: Message) -> Part:
        kind = part.get_content_type()
        name = readable(part.get_filename() or "") or f"attachment{mimetypes.guess_extension(kind) or ''}"
        return AttachedFile(
            Attachment(name=name, ref=self._refs[id(part)], content_type=kind, size=len(bytes_of(part)))
        )

    def _forward(self, mail: Message, depth: int) -> Part:
        body, subject = self.read(mail, depth + 1), readable(first(mail, "subject"))
        content = [*([Subject(subject)] if subject else []), *recipients(mail), Text(body.text), *body.parts]
        return Forward(content, author=readable(first(mail, "from")) or None)


def recipients(mail: Message) -> list[Part]:
    fields = [(name, value) for name in ("To", "Cc") if (value := readable(first(mail, name.lower())))]
    return [Embed("recipients", fields=fields)] if fields else []


def _unwrapped(text: str, *, keeps_space: bool) -> str:
    """In `format=flowed`, a line that ends in a space goes on in the next."""
    pieces = []
    for line in text.split("\n"):
        flows = line.endswith(" ") and line != "-- " and not line.startswith(">")
        line = line.removeprefix(" ")
        pieces.append(f"{line}\n" if not flows else line if keeps_space else line[:-1])
    return "".join(pieces)
