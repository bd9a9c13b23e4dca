"""A synchronous handler that counts the words of a message and of its attachments.

wakeline up --handler examples/agents/word_count.py:handle
"""

from wakeline.agent import Turn


def handle(turn: Turn) -> str:
    words = len(turn.text.split())
    for file in turn.files:
        turn.wait(turn.progress(f"Reading {file.path.name}"))
        words += len(file.path.read_text(errors="replace").split())
    return f"Words: {words}"
