"""Bytes to text. Editors and shells on Windows start UTF-8 with a byte order mark (BOM), which is not content."""

import base64
from typing import Literal

BOM = "\ufeff"
BOM_BYTES = BOM.encode()


def without_bom(text: str) -> str:
    return text.removeprefix(BOM)


def decode_utf8(content: bytes, errors: str = "strict") -> str:
    """The text without its BOM."""
    return content.decode("utf-8-sig", errors)


def body_as_text(body: bytes, max_bytes: int | None = None) -> tuple[str, Literal["utf-8", "base64"]]:
    """A request body as text that can be stored without loss, and its encoding. It is cut after `max_bytes`."""
    kept = body[:max_bytes]
    if not _is_storable_text(body):
        return base64.b64encode(kept).decode(), "base64"
    # The only bytes to ignore are those of a character that the cut went through.
    return decode_utf8(kept, "ignore"), "utf-8"


def _is_storable_text(body: bytes) -> bool:
    try:
        return "\x00" not in body.decode()
    except UnicodeDecodeError:
        return False
