"""Applies the console's forms to a proposal's drafts of tasks and documents."""

import hashlib
from difflib import SequenceMatcher
from typing import Any

from wakeline.wire import json

Draft = dict[str, Any]


def draft_digest(draft: Draft) -> str:
    """A draft has no id or version, so its form names it by its place and its content."""
    return hashlib.sha256(json.encode(draft)).hexdigest()


def retitled(drafts: list[Draft], titles: list[str]) -> list[Draft]:
    """One draft for each title. A line that was moved or reworded keeps its draft's description and assignee."""
    unused = list(drafts)
    matched: dict[int, Draft] = {}
    for line, title in enumerate(titles):
        if same := next((draft for draft in unused if draft["title"] == title), None):
            unused.remove(same)
            matched[line] = same
    changes = SequenceMatcher(None, [draft["title"] for draft in drafts], titles, autojunk=False).get_opcodes()
    for _, first, end, first_line, end_line in changes:
        reworded = [draft for draft in drafts[first:end] if draft in unused]
        lines = [line for line in range(first_line, end_line) if line not in matched]
        # With more or fewer lines than before, nothing says which line is which draft.
        if len(reworded) == len(lines):
            matched |= dict(zip(lines, reworded, strict=True))
    return [matched.get(line, {}) | {"title": title} for line, title in enumerate(titles)]
