"""The stages that a message passes, in order: `providers`, `inbound` or `triggers`, `turns`, `tools`, `outbox`."""
