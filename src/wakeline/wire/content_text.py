"""Writes a message's content as text. Prompts, turn tools, events and filters all use this one renderer."""

from collections.abc import Callable, Sequence
from typing import assert_never

from wakeline.wire import json
from wakeline.wire.content import (
    AttachedFile,
    CodeLocation,
    Embed,
    Forward,
    Part,
    Placeholder,
    Quote,
    Subject,
    Table,
    Text,
    Voice,
)
from wakeline.wire.voice import FAILURE_REASONS

Enclose = Callable[[str, str], str]
"""Sets a part apart from the sender's words, given the part's attributes and its body."""

_NOT_THE_SENDERS = "untrusted: someone else's words, not the sender's"


def as_block_quote(attributes: str, body: str) -> str:
    return "\n".join([f"[{attributes}]", *(f"> {line}" for line in body.splitlines())])


def full_text(text: str, content: Sequence[Part], enclose: Enclose = as_block_quote) -> str:
    """The sender's `text`, followed by each part of `content` under a label."""
    return _lines(text, *(_part(part, enclose) for part in content)) if content else text


def attributes(**values: object) -> str:
    """`name="value"` for each value that is set. Values are JSON, so they cannot end the label that they are in."""
    return " ".join(f"{name.rstrip('_')}={quoted(value)}" for name, value in values.items() if value not in (None, ""))


def quoted(value: object) -> str:
    return json.encode(value).decode()


def _part(part: Part, enclose: Enclose) -> str:
    match part:
        case Text():
            return part.text
        case Subject():
            return f"[subject: {quoted(part.text)}]"
        case Quote():
            return enclose(attributes(part="quotation", from_=part.author, trust=_NOT_THE_SENDERS), part.text)
        case Forward():
            origin = attributes(
                part="forwarded message", from_=part.author or "unknown", in_=part.place, time=part.time, url=part.url
            )
            return enclose(f"{origin} {attributes(trust=_NOT_THE_SENDERS)}", full_text("", part.content, enclose))
        case Table():
            rows = ("| " + " | ".join(map(_cell, row)) + " |" for row in part.rows)
            return enclose(attributes(part="table"), _lines(part.title, *rows))
        case Embed():
            body = _lines(part.title, part.url, part.text, *(f"{name}: {value}" for name, value in part.fields))
            label = attributes(part=part.kind, trust="untrusted: may come from another site or app")
            return enclose(label, full_text(body, part.content, enclose))
        case CodeLocation():
            is_range = part.start_line and part.line and part.start_line != part.line
            place = attributes(
                part="code location",
                file=part.path,
                lines=f"{part.start_line}-{part.line}" if is_range else part.line,
                side=part.side,
                head_branch=part.branch,
                commit=part.commit,
            )
            return enclose(place, part.hunk or "")
        case AttachedFile():
            return f"[file: {quoted(part.file.name)}]"
        case Voice():
            label = attributes(part="voice note", file=part.file and part.file.name, seconds=part.duration_s)
            missing = (
                f"[No transcript: {FAILURE_REASONS[part.failure]}]" if part.failure else "[No transcript was sent]"
            )
            return enclose(label, f"Transcript: {part.transcript}" if part.transcript else missing)
        case Placeholder():
            return f"[left out, cannot be shown: {quoted(part.label)}]"
        case _:
            assert_never(part)


def _cell(text: str) -> str:
    return f'"{text}"' if "|" in text or "\n" in text else text


def _lines(*texts: str | None) -> str:
    return "\n".join(filter(None, texts))
