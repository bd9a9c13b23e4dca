"""The Telegram adapter. Updates arrive by long polling or by webhook."""

from wakeline.adapters.telegram.adapter import TelegramAdapter
from wakeline.adapters.telegram.webhook import TelegramHandler

__all__ = ["TelegramAdapter", "TelegramHandler"]
