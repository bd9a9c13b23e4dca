"""`/api/v1`: the signal gateway, in snake_case."""
