"""Who is calling: workspaces, users, agents, their credentials, and stored secrets."""
