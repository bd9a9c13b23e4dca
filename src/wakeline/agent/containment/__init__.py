"""Keeps a daemon, and so all that its turns start, away from the server's secrets and Wakeline's code."""
