"""The Discord adapter. Events arrive over Discord's Gateway; button presses may come by webhook instead."""

from wakeline.adapters.discord.adapter import DiscordAdapter
from wakeline.adapters.discord.webhook import DiscordHandler

__all__ = ["DiscordAdapter", "DiscordHandler"]
