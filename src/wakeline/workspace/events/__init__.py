"""The event log, and the hub that carries it to open streams."""
