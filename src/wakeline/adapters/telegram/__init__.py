"""Telegram bots, by long polling or by webhook."""

from wakeline.adapters.telegram.adapter import TelegramAdapter
from wakeline.adapters.telegram.door import TelegramHandler

__all__ = ["TelegramAdapter", "TelegramHandler"]
