"""Operating a server: metrics, readiness, retention, backup and restore, and removing users and agents."""
