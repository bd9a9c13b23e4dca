"""Triggers: the callbacks and schedules that wake an agent later."""
