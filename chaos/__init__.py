"""Runs Wakeline under faults, and judges its promises from the outside."""
