"""What an operator needs: logs, metrics, retention, backup and restore."""
