"""Keeps temporary messages from pinging anybody."""

import re

_ZERO_WIDTH_SPACE = "\u200b"
# What starts a mention at some provider: `@name`, `<@id>`, `<!here>`, `<at>`, or Telegram's link to a user.
_MENTION_START = re.compile(r"(?<![A-Za-z0-9])@|(?:<|&lt;)(?=\\?!|at\b)|\btg:(?=//user)", re.IGNORECASE)


def with_mentions_broken(text: str) -> str:
    return _MENTION_START.sub(rf"\g<0>{_ZERO_WIDTH_SPACE}", text)
