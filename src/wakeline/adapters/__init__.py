"""The adapter API (`wakeline.adapters.api`), and one package per provider."""
