"""Running turns: what is offered, claims, prompts, results, leases."""
