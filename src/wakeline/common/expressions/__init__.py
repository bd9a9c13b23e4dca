"""CEL under a budget: cheap evaluations run at once, and all others in worker processes."""
