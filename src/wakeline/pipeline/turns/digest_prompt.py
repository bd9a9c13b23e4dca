"""Writes a digest into a prompt: the counts, what changed, the first event and the latest."""

from collections.abc import Callable, Iterator
from contextlib import suppress
from itertools import islice
from typing import Any

import msgspec

from wakeline.common.clipping import shorten
from wakeline.common.clock import to_wall
from wakeline.common.timezones import local_iso
from wakeline.pipeline.turns.events import ActorEvent
from wakeline.wire.content_text import quoted
from wakeline.workspace.sessions.digests import Tally

_MAX_FIELDS = 500
_MAX_DEPTH = 8
_MAX_CHANGES = 12
_MAX_VALUE_LENGTH = 200


def digest_sections(
    tally: Tally, events: list[ActorEvent], timezone: str, fence: Callable[[str, str], str]
) -> list[str]:
    """Everything but the first and the latest event themselves. `events` is a sample that includes those two."""
    first, latest = events[0], events[-1]
    start, end = (local_iso(to_wall(at), timezone) for at in (first.turn.created_at, tally.latest_at))
    spread = f" in {tally.group_count} groups" if tally.group_count > 1 else ""
    sections = [
        "## Digest",
        f"Events came too fast for a turn each, so this turn has {tally.count} events{spread}, from {start} to {end}."
        " Give one answer that sums them up. To read all of them, call the tool `read_digest`, or run"
        " `wakeline turn digest`.",
    ]
    if tally.resolved:
        sections.append(f"{tally.resolved} of these events are of incidents that have been resolved since.")
    if tally.groups:
        counts = sorted(tally.groups.items(), key=lambda group: -group[1])
        lines = [f"{count} in {quoted(name)}" for name, count in counts]
        if others := tally.count - sum(tally.groups.values()):
            lines.append(f"{others} elsewhere")
        sections += ["### Events by group", fence('part="counts"', "\n".join(lines))]
    baseline = fields_of(first)
    changes = [*_variant_lines(tally, events, baseline), f"The latest: {describe_changes(baseline, fields_of(latest))}"]
    return [*sections, "### What changed since the first event", fence('part="changes"', "\n".join(changes))]


def _variant_lines(tally: Tally, events: list[ActorEvent], baseline: dict[str, str]) -> Iterator[str]:
    by_id, described = {event.turn.id: event for event in events}, 0
    for variant in tally.variants.values():
        if event := by_id.get(variant.first_turn_id):
            described += variant.count
            if event is events[0]:
                yield f"{variant.count} like the first, apart from numbers and ids"
            else:
                yield f"{variant.count} like this one: {describe_changes(baseline, fields_of(event))}"
    if others := tally.count - described:
        yield f"{others} of other kinds"


def describe_changes(before: dict[str, str], after: dict[str, str]) -> str:
    changed = [name for name in before | after if before.get(name) != after.get(name)]
    # Times and ids differ in every event, so the changes of words come first.
    changed.sort(key=lambda name: any(map(str.isdigit, after.get(name, ""))))
    shown = [
        f"{shorten(name, _MAX_VALUE_LENGTH)}: {_value(before.get(name))} → {_value(after.get(name))}"
        for name in changed[:_MAX_CHANGES]
    ]
    if len(changed) > _MAX_CHANGES:
        shown.append(f"and {len(changed) - _MAX_CHANGES} more fields")
    return "; ".join(shown) or "no change"


def _value(value: str | None) -> str:
    return "(absent)" if value is None else shorten(value, _MAX_VALUE_LENGTH)


def fields_of(event: ActorEvent) -> dict[str, str]:
    """The event's values by their paths, such as `alerts[0].status`."""
    entry = event.entry
    if entry is None:
        text, data = (event.turn.data or {}).get("body"), None
        with suppress(msgspec.DecodeError, RecursionError):
            text, data = None, msgspec.json.decode(text or "")
        own = {"text": text}
    else:
        data = entry.payload.get("data") if entry.payload else None
        is_the_payload = data is not None and entry.text.lstrip().startswith(("{", "["))
        own = {"text": None if is_the_payload else entry.text, "event": entry.event, "group": entry.thread_id}
    payload = islice(_leaves("" if isinstance(data, dict) else "data", data, 0), _MAX_FIELDS)
    return {name: quoted(value) for name, value in (*payload, *own.items()) if value is not None}


def _leaves(path: str, value: Any, depth: int) -> Iterator[tuple[str, Any]]:
    if isinstance(value, dict) and depth < _MAX_DEPTH:
        for name, inner in value.items():
            yield from _leaves(f"{path}.{name}" if path else name, inner, depth + 1)
    elif isinstance(value, list) and depth < _MAX_DEPTH:
        for index, inner in enumerate(value):
            yield from _leaves(f"{path}[{index}]", inner, depth + 1)
    else:
        yield path, value
