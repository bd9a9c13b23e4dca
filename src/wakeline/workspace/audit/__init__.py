"""The audit log: who changed or approved what."""
