"""Talks to providers: runs adapters, delivers the outbox and keeps provider connections open."""
