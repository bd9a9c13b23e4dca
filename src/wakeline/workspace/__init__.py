"""What a workspace keeps: its people and agents, bindings, messages, sessions, board, notifications and events."""
