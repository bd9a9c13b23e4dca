"""Sessions, the queue of turns in each, and the daemon connections that are woken for them."""
