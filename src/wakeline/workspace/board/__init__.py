"""Projects, and the tasks, ideas, proposals, documents and comments that people and agents share in them."""
