"""The git worktrees in which sessions work: making them, keeping them current, and clearing them away."""
