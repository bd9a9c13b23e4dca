"""Runs a search for one caller."""

import re
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

from wakeline.store.paging import Page, Paging
from wakeline.store.search_index import END, match
from wakeline.store.transaction import Reader
from wakeline.workspace.identity.callers import Caller
from wakeline.workspace.notifications.project_access import hidden_projects
from wakeline.workspace.search.sources import Area, Document, project_of, read_documents, shelf_pieces, shelves_for
from wakeline.workspace.search.terms import Query, folded, normalized, parse_query, terms_of

# One page checks at most so many of the index's matches, and so much of their text. The next page goes on from there.
_MAX_CHECKED = 1000
_MAX_CHECKED_LENGTH = 3_000_000
_READ_AT_ONCE = 25
_EXCERPT_LENGTH = 220
_LEAD_IN = 40


@dataclass(frozen=True)
class Hit:
    document: Document
    excerpt: list[str]
    """Alternately text that did not match, and text that did."""


def search(reader: Reader, caller: Caller, typed: str, area: Area | None, paging: Paging) -> Page[Hit]:
    """Finds what has every word of the query, newest first."""
    query, shelves, workspace_id = parse_query(typed), shelves_for(caller, area), caller.workspace_id
    if not (query.pieces and shelves):
        return Page([], None)
    words, places = (sorted(terms_of(workspace_id, pieces)) for pieces in (query.pieces, shelf_pieces(shelves)))
    before = min(int(paging.cursor), END) if paging.cursor and re.fullmatch("[0-9]{1,19}", paging.cursor) else END
    matches = match(reader, words, places, before, _MAX_CHECKED + 1)
    hits: list[Hit] = []
    room, hidden = _MAX_CHECKED_LENGTH, hidden_projects(reader, caller)
    for checked, (found, document) in enumerate(_with_documents(reader, workspace_id, matches)):
        # The index only suggests. The row as it is now decides what matches, and who may see it.
        excerpt = document and set(shelves) & set(document.shelves) and _excerpt(query, document.text)
        if excerpt and document and hidden and project_of(reader, document) in hidden:
            excerpt = None
        if (excerpt and len(hits) == paging.limit) or checked == _MAX_CHECKED or room < 0:
            return Page(hits, str(found.number + 1))
        if document:
            room -= len(document.text)
            hits += [Hit(document, excerpt)] if excerpt else []
    return Page(hits, None)


def _with_documents(reader: Reader, workspace_id: str, matches: list[Any]) -> Iterator[tuple[Any, Document | None]]:
    for start in range(0, len(matches), _READ_AT_ONCE):
        part, documents = matches[start : start + _READ_AT_ONCE], dict[str, Document]()
        for source in {it.source for it in part}:
            ids = [it.source_id for it in part if it.source == source]
            documents |= {it.row.id: it for it in read_documents(reader, workspace_id, source, ids)}
        yield from ((it, documents.get(it.source_id)) for it in part)


def _excerpt(query: Query, text: str) -> list[str] | None:
    """The text around its first match, or None unless all of the query is in it."""
    shown = normalized(text)
    compared = folded(shown)
    starts = [found.start() for pattern in query.patterns if (found := pattern.search(compared))]
    if len(starts) < len(query.patterns):
        return None
    start = max(min(min(starts) - _LEAD_IN, len(shown) - _EXCERPT_LENGTH), 0)
    end = start + _EXCERPT_LENGTH
    parts, place = [], start
    for first, last in sorted(it.span() for pattern in query.patterns for it in pattern.finditer(compared, start, end)):
        if last > place:
            parts += [shown[place:first], shown[max(first, place) : last]]
            place = last
    parts.append(shown[place:end] + ("…" if end < len(shown) else ""))
    parts[0] = ("…" if start else "") + parts[0]
    return parts
