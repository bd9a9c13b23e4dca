"""Keeps the agent from answering machines, which would answer it in turn."""

import re
import time
from email.message import Message

from wakeline.adapters.api import Context
from wakeline.adapters.email.headers import every

_HOUR_S = 3600
# The most mails to one address within each period, in seconds.
_MOST_SENT = {_HOUR_S: 30, 24 * _HOUR_S: 100, 7 * 24 * _HOUR_S: 300}

_MACHINE = re.compile(r"(?:^|[._+-])(?:mailer-daemon|postmaster|no[._-]?reply|do[._-]?not[._-]?reply|bounces?)[._+@-]")
# Each header that marks a machine's mail, with a pattern for the values that do.
_MARKS = {
    "auto-submitted": r"(?!no\b)",
    "precedence": r"bulk|list|junk|auto",
    "return-path": r"< ?>",
    "content-type": r"multipart/report",
    "x-auto-response-suppress": r".*\b(?:all|autoreply)\b",
    "x-spam-flag": r"yes",
    **dict.fromkeys(("list-id", "list-unsubscribe", "x-autoreply", "x-autorespond", "x-failed-recipients"), ""),
}


def is_automatic(mail: Message, sender: str) -> bool:
    if _MACHINE.search(sender.rpartition("@")[0] + "@"):
        return True
    return any(re.match(mark, value.lower()) for name, mark in _MARKS.items() for value in every(mail, name))


class ReplyCounter:
    """Ends a loop with a machine that marks nothing. It counts by address, as such a machine may keep no thread."""

    def __init__(self, context: Context) -> None:
        self._context = context

    async def count(self, address: str, key: str) -> None:
        """A repeated `key` counts once."""
        now = time.time()
        sent = {known: at for known, at in (await self._sent(address)).items() if now - at < max(_MOST_SENT)}
        latest = [*(sent | {key: int(now)}).items()][-max(_MOST_SENT.values()) :]
        await self._context.save(f"sent:{address}", dict(latest))

    async def is_exhausted(self, address: str) -> bool:
        ages = [time.time() - at for at in (await self._sent(address)).values()]
        return any(sum(age < period for age in ages) >= most for period, most in _MOST_SENT.items())

    async def _sent(self, address: str) -> dict[str, int]:
        return await self._context.load(f"sent:{address}") or {}
