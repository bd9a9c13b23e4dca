"""Search over conversations, the board and the trace."""
