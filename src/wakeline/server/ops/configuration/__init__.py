"""A workspace's agents, bindings, budgets and schedules as one document, which can be read out and applied."""
