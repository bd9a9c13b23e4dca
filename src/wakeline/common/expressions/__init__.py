"""Evaluates CEL under CPU and memory limits: cheap expressions inline, and the rest in worker processes."""
