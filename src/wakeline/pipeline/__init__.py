"""The way of a message, in order: `providers`, `inbound` or `triggers`, `turns`, `tools`, `outbox`."""
