"""Recognises the image formats that model APIs take. A sender's claim of a file's type is often missing or wrong."""

import re

MAX_INLINE_IMAGE_BYTES = 7 << 19
"""3.5 MiB, whose base64 stays under the 5 MB that Anthropic's API allows for an image."""
SIGNATURE_LENGTH = 12

_SIGNATURE = re.compile(
    rb"(?P<png>\x89PNG\r\n\x1a\n)|(?P<jpeg>\xff\xd8\xff)|(?P<gif>GIF8[79]a)|(?P<webp>RIFF.{4}WEBP)", re.DOTALL
)


def image_type(content: bytes) -> str | None:
    """The media type, from the first `SIGNATURE_LENGTH` bytes, or None for any other file."""
    found = _SIGNATURE.match(content)
    return f"image/{found.lastgroup}" if found else None
