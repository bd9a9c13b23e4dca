"""Bindings connect an agent to a provider account, under rules."""
