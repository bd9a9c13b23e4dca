"""Turns voice notes into text, on the agent's side."""
