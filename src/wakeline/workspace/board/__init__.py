"""The board: projects, with the tasks, ideas, proposals, documents and comments that people and agents share."""
