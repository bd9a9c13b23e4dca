"""Notifications: who is told of what, and which of them wake an agent."""
