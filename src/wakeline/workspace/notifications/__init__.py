"""Telling people and agents what needs them, and waking the agents."""
