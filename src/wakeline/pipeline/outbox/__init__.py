"""Replies on their way to a provider. Each ends delivered or visibly failed."""
