"""The daemon, which claims and runs one agent's turns. It knows the gateway only through the wire types."""
