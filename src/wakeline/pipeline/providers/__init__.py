"""The side that talks to providers: running adapters, deliveries and long connections."""
