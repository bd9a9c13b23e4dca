"""Helpers for testing agents and adapters without a gateway."""
