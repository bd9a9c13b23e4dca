"""The configuration file: `wakeline export`, `apply` and `schema`, and `wakeline up --config`."""
