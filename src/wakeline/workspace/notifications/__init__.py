"""Notifications for users and agents. Some of them wake the agent."""
