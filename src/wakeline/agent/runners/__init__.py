"""The ways to run a turn. A runner that needs an SDK is imported only when chosen."""
