"""Callbacks and schedules: wakes that were arranged in advance."""

from wakeline.triggers.upkeep import prune

__all__ = ["prune"]
