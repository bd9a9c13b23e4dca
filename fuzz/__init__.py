"""Fuzzes Wakeline's own parsers. See docs/reliability.md."""
