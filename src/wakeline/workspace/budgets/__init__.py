"""Daily totals of spending, and the budgets that limit it."""
