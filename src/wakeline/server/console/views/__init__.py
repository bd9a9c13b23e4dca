"""What pages read beyond the API's own views. Each read walks an index and stops at a limit."""
