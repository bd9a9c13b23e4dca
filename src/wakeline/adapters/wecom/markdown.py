"""Converts Markdown to WeCom's dialect, which reads tags such as `<font>`, `<think>` and the mention `<@name>`."""

import re

from wakeline.adapters.api import Dialect, images_as_links, keep_visible

# A message may have 20,480 bytes. The remainder is left for a question's options.
TEXT_LIMIT = 17_000
_DIALECT = Dialect(special=r"<(?=[A-Za-z/!?])", links="https?://", autolinks=False)
_MENTION = re.compile(r"<(?=@)")


def to_wecom(markdown: str) -> str:
    return _MENTION.sub("<\u200b", images_as_links(keep_visible(markdown, _DIALECT)))


def measure(markdown: str) -> int:
    """The bytes of UTF-8 that are sent."""
    if len(markdown) > 2 * TEXT_LIMIT:
        return 4 * len(markdown)
    return len(to_wecom(markdown).encode(errors="replace"))
