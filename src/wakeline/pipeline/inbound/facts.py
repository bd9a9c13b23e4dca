"""Parses and validates incoming facts, and cuts their data to a size that is safe to store."""

from typing import Any

import msgspec

from wakeline.common.clipping import shorten
from wakeline.errors import BadRequest
from wakeline.i18n import msg
from wakeline.pipeline.inbound.content import MAX_ATTACHMENTS, normalize_content
from wakeline.wire import json
from wakeline.wire.facts import Fact
from wakeline.workspace.bindings.filters import FilterResult

MAX_DATA_DEPTH = 32
MAX_STORED_DATA_BYTES = 64 << 10

_PARTS = frozenset({"channel", "entry", "author", "reaction", "action", "reply_to", "content", "incident"})
_decoder = msgspec.json.Decoder(Fact)
# Floats stay as they were written, so that one out of range is refused by `_decoder`, which names its field.
_any_json = msgspec.json.Decoder(float_hook=msgspec.Raw)


class IncomingFact(msgspec.Struct, gc=False):
    """A fact for one binding or, without `binding_id`, for every binding of the config."""

    fact: Fact
    config_id: str
    binding_id: str | None = None
    filter_results: dict[str, FilterResult] = {}
    """The result of each binding's filter for this fact, by binding id."""


def read_fact(body: bytes) -> Fact:
    try:
        fact = json.decode(body, _decoder)
    except BadRequest:
        # Many clients write null for an optional field. Only a body that fails the first reading is read again.
        given = json.decode(body, _any_json)
        cleaned = _without_nulls(given)
        if cleaned == given:
            raise
        fact = json.decode(json.encode(cleaned), _decoder)
    return checked(fact) if json.may_hold_nul(body) else _bounded(fact)


def checked(fact: Fact) -> Fact:
    """Validates a fact from an adapter by the same rules as one posted to the API."""
    try:
        return json.decode(json.encode(_bounded(fact)), _decoder)
    except (TypeError, OverflowError, RecursionError) as error:
        raise BadRequest(msg("The fact cannot be stored ({name})", name=type(error).__name__)) from None


def stored_data(data: Any) -> Any:
    """Returns `data` with long texts and lists cut until it fits the storage limit. Filters see the uncut data."""
    for text_length, items in ((None, None), (2000, 50), (200, 10), (50, 3)):
        kept = data if text_length is None or items is None else _pruned(data, MAX_DATA_DEPTH, text_length, items)
        if len(json.encode(kept)) <= MAX_STORED_DATA_BYTES:
            return kept
    return {"truncated": True}


def shallow(data: Any) -> Any:
    """Returns `data` without what is nested deeper than `MAX_DATA_DEPTH`."""
    return _pruned(data, MAX_DATA_DEPTH) if json.nested_deeper_than(data, MAX_DATA_DEPTH) else data


def _without_nulls(part: Any, depth: int = 10) -> Any:
    """Removes nulls from the fact's own fields. Nulls inside the provider's data stay."""
    if isinstance(part, list) and depth:
        return [_without_nulls(item, depth) if isinstance(item, dict) else item for item in part]
    if not isinstance(part, dict):
        return part
    given = {name: value for name, value in part.items() if value is not None}
    return given | {name: _without_nulls(given[name], depth - 1) for name in _PARTS & given.keys() if depth}


def _bounded(fact: Fact) -> Fact:
    if len(fact.entry.attachments) > MAX_ATTACHMENTS:
        raise BadRequest(
            msg("`entry.attachments` may have at most {max_attachments} items", max_attachments=MAX_ATTACHMENTS)
        )
    normalize_content(fact.entry)
    fact.entry.data = shallow(fact.entry.data)
    fact.channel.route = shallow(fact.channel.route)
    if fact.action:
        fact.action.value = shallow(fact.action.value)
    return fact


def _pruned(value: Any, depth: int, text_length: int | None = None, items: int | None = None) -> Any:
    if isinstance(value, str):
        return value if text_length is None else shorten(value, text_length)
    if not isinstance(value, json.CONTAINERS):
        return value
    if depth == 0:
        return "…"
    if not isinstance(value, dict):
        return [_pruned(item, depth - 1, text_length, items) for item in value[:items]]
    return {name: _pruned(item, depth - 1, text_length, items) for name, item in value.items()}
