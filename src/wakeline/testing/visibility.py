"""Checks that every string which a person sees in a provider's payload reaches the prompt."""

import json
import re
from collections.abc import Callable, Collection, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

from wakeline.pipeline.inbound.facts import checked
from wakeline.pipeline.inbound.mirroring import update_entry
from wakeline.pipeline.turns.prompt_messages import MessageWriter
from wakeline.wire.content_text import attributes
from wakeline.wire.facts import Channel, Entry, Fact
from wakeline.workspace.mirror.channels import MirroredChannel
from wakeline.workspace.mirror.records import MirroredEntry

_WORD = re.compile(r"\w+|[^\w\s\x00-\x7f]")
_ESCAPED_SPACE = re.compile(r"\\[nrt]")


@dataclass(frozen=True)
class Sample:
    """A message as the provider delivers it."""

    name: str
    payload: Any
    left_out: Mapping[str, str] = field(default_factory=dict)
    """For each key whose strings the agent cannot be shown, the words with which the prompt must say so."""
    fetched: Any = None
    """What the provider's API adds when the adapter asks, such as a forward's messages. It is checked too."""


def prompt_of(facts: Sequence[Fact]) -> str:
    """What a prompt shows of these facts, if a trusted person sent them."""
    shown: list[str | None] = []
    for fact in map(checked, facts):
        shown += [fact.channel.name, fact.channel.topic]
        shown += [_message(entry, fact.channel) for entry in (fact.entry.reply_to, fact.entry) if entry]
    return "\n".join(filter(None, shown))


def missing_from(
    prompt: str, sample: Sample, invisible: Collection[str], as_seen: Callable[[str], str] = str
) -> list[str]:
    """Lists the sample's strings that the prompt neither has nor names as left out, each with its path.

    Every string counts as visible unless `invisible` names its key or a key above it. A name may be a dotted path,
    such as `from.username`. A string is in the prompt if its words are there in order, so its markup may differ.
    """
    shown = [_WORD.findall(text) for text in (prompt, _ESCAPED_SPACE.sub(" ", prompt))]
    missing = [f"{key}: no label {label!r}" for key, label in sample.left_out.items() if label not in prompt]
    for path, text in _strings([sample.payload, sample.fetched], "."):
        excused = any(f".{name}." in path for name in (*invisible, *sample.left_out))
        if not excused and not any(_in_order(_WORD.findall(as_seen(text)), words) for words in shown):
            missing.append(f"{path.strip('.')}: {text!r}")
    return missing


def _message(reported: Entry, channel: Channel) -> str:
    """Stores and writes the entry with the gateway's own code."""
    entry = MirroredEntry("uuid", "workspace", channel.id, "address", reported.id, created_at=0)
    update_entry(entry, reported, str)
    place = MirroredChannel(channel.id, "workspace", "adapter", "", channel.id, channel.kind or "im_group")
    about = attributes(from_=entry.author_name or entry.author_id, event=entry.event)
    return MessageWriter("data").new_message(about, entry, place)


def _in_order(wanted: list[str], words: list[str]) -> bool:
    remaining = iter(words)
    return all(word in remaining for word in wanted)


def _strings(value: Any, path: str) -> Iterator[tuple[str, str]]:
    if isinstance(value, dict):
        for key, item in value.items():
            yield from _strings(item, f"{path}{key}.")
    elif isinstance(value, list):
        for item in value:
            yield from _strings(item, path)
    elif isinstance(value, str):
        # Some providers nest JSON in a string.
        try:
            nested = json.loads(value) if value.startswith(("{", "[")) else None
        except ValueError:
            nested = None
        yield from [(path, value)] if nested is None else _strings(nested, path)
