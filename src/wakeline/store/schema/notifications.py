"""Notifications and preferences."""
