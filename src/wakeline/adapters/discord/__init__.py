"""Discord bots, by the Gateway. Button presses may come by HTTP instead."""

from wakeline.adapters.discord.adapter import DiscordAdapter
from wakeline.adapters.discord.webhook import DiscordHandler

__all__ = ["DiscordAdapter", "DiscordHandler"]
