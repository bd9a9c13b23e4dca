"""Callbacks and schedules: wakes that were arranged in advance."""
