"""Callbacks and schedules."""
