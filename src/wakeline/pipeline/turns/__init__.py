"""The life cycle of a turn: offers to daemons, claims, prompts, leases and results."""
