"""What the server and the agent's side both use: settings, the clock, ids, logs, Markdown and CEL."""
