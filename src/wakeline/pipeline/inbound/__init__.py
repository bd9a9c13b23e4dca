"""Ingress: from a provider's fact to the mirror and, when it is due, a turn."""
