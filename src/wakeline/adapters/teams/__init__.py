"""The Microsoft Teams adapter. It uses the Bot Framework and, optionally, Graph change notifications."""

from wakeline.adapters.teams.adapter import TeamsAdapter
from wakeline.adapters.teams.config import TeamsConfig
from wakeline.adapters.teams.webhook import TeamsHandler

__all__ = ["TeamsAdapter", "TeamsConfig", "TeamsHandler"]
