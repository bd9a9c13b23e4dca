"""Reads a command's text input from a file or from stdin."""

import io
import sys
from pathlib import Path
from typing import TYPE_CHECKING

from wakeline.errors import BadRequest
from wakeline.wire.text import decode_utf8

if TYPE_CHECKING:
    pass


def read_text(path: Path) -> str:
    """A file's text. `-` is stdin."""
    try:
        content = sys.stdin.buffer.read() if str(path) == "-" else path.expanduser().read_bytes()
        return io.StringIO(decode_utf8(content), newline=None).read()
    except UnicodeDecodeError:
        raise BadRequest(f"{'stdin' if str(path) == '-' else path} is not UTF-8 text; save it as UTF-8") from None
    except OSError as error:
        raise BadRequest(f"{path} cannot be read: {error.strerror}") from None


def text_or_stdin(text: str) -> str:
    return read_text(Path(text)) if text == "-" else text
