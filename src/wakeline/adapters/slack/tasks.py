"""Turns a turn's progress into Slack's task display: chunks for a stream, or blocks for a message."""

import re
from typing import Any

from wakeline.adapters.api import Progress
from wakeline.adapters.slack.markdown import without_broadcasts

_STATUSES = {"pending": "pending", "in_progress": "in_progress", "completed": "complete"}
# A title may have 256 characters. This leaves room for the time, and for characters that count twice.
_MAX_ACTIVITY_LENGTH = 115
_MARKUP = re.compile(r"`([^`]*)`|\\(.)")


def task_chunks(progress: Progress) -> list[dict[str, Any]]:
    """The whole plan. A task replaces the one with its id, so sending these twice does no harm."""
    activity = _MARKUP.sub(lambda found: found[1] or found[2] or "", progress.text.rpartition("\n")[2])
    title = " · ".join(filter(None, [activity[:_MAX_ACTIVITY_LENGTH], progress.elapsed]))
    tasks = [{"type": "task_update", "id": name, **task} for name, task in _tasks(progress).items()]
    return [{"type": "plan_update", "title": without_broadcasts(title)}, *tasks]


def task_blocks(progress: Progress) -> list[dict[str, Any]]:
    tasks = [{"type": "task_card", "task_id": name, **task} for name, task in _tasks(progress).items()]
    done = sum(step.status == "completed" for step in progress.steps)
    title = " · ".join(filter(None, [f"{done} of {len(tasks)} done", progress.elapsed]))
    return [
        {"type": "markdown", "text": without_broadcasts(progress.text)},
        {"type": "plan", "title": title, "tasks": tasks},
    ]


def _tasks(progress: Progress) -> dict[str, dict[str, str]]:
    return {
        f"step-{number}": {"title": without_broadcasts(step.text), "status": _STATUSES[step.status]}
        for number, step in enumerate(progress.steps, 1)
    }
