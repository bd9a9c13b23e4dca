"""Wakeline wakes AI agents when something happens and carries their replies back."""
