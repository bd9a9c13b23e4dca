"""The Slack adapter. Events arrive by Socket Mode or the Events API."""

from wakeline.adapters.slack.adapter import SlackAdapter
from wakeline.adapters.slack.config import SlackConfig
from wakeline.adapters.slack.webhook import SlackHandler

__all__ = ["SlackAdapter", "SlackConfig", "SlackHandler"]
