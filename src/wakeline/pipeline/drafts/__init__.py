"""Shows a reply while it is written. The final reply still goes through the outbox, and takes the draft's place."""
