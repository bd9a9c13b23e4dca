"""Telling people and agents what needs them, and waking the agents."""

from wakeline.notifications.records import wake_context

__all__ = ["wake_context"]
