"""Bindings: each connects an agent to a provider account, under a set of rules."""
