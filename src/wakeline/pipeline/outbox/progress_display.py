"""What a progress message says, and how its outbox row becomes a provider call."""

import uuid
from collections.abc import Sequence
from dataclasses import replace
from typing import Any

import msgspec

from wakeline.adapters.api import Card, Option, Progress, Send, Step
from wakeline.common.inline_text import as_prose
from wakeline.pipeline.outbox.records import OutboxRow
from wakeline.wire.facts import CARD_ID_PREFIX

PROGRESS = "progress"
"""The key in an outbox row's `details` for its `Progress`."""

_STOP = Option("stop", "Stop")
_MARKS = {"completed": "✓", "in_progress": "▸", "pending": "○"}
# With these limits and the limit on the text, the message fits in one part at every provider.
_LISTED_STEPS = 7
_STEP_LENGTH = 70


def as_markdown(progress: Progress) -> str:
    parts = (progress.text, _checklist(progress.steps), progress.elapsed and f"{progress.elapsed} so far")
    return "\n\n".join(filter(None, parts))


def as_details(progress: Progress) -> dict[str, Any]:
    return {PROGRESS: msgspec.to_builtins(progress)}


def with_progress(send: Send, row: OutboxRow, *, has_buttons: bool) -> Send:
    """Adds the progress and its Stop button to the call that posts, edits or deletes a progress message."""
    details = row.details or {}
    send = replace(send, progress=msgspec.convert(details[PROGRESS], Progress))
    if not has_buttons or send.operation == "delete":
        return send
    card = Card(CARD_ID_PREFIX + uuid.UUID(details.get("target", row.id)).hex, (_STOP,))
    return replace(send, card=card, operation="edit" if send.operation == "edit" else "card")


def post_id_of(card_id: str) -> str | None:
    """The id of the outbox row that posted a Stop button, if `card_id` can be one."""
    try:
        return str(uuid.UUID(card_id.removeprefix(CARD_ID_PREFIX)))
    except ValueError:
        return None


def _checklist(steps: Sequence[Step]) -> str:
    """Of a long plan, lists the steps around the first unfinished one."""
    current = next((index for index, step in enumerate(steps) if step.status != "completed"), len(steps))
    first = max(min(current - 2, len(steps) - _LISTED_STEPS), 0)
    listed = steps[first : first + _LISTED_STEPS]
    lines = [f"{_MARKS[step.status]} {as_prose(step.text, _STEP_LENGTH)}" for step in listed]
    earlier, later = first, len(steps) - first - len(listed)
    lines = [f"✓ +{earlier}"] * bool(earlier) + lines + [f"… +{later}"] * bool(later)
    return "\n".join(f"- {line}" for line in lines)
