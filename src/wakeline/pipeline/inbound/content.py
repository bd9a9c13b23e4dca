"""Brings an entry's content within its limits, and keeps forwarded words out of the sender's own."""

from collections.abc import Sequence
from typing import Any

from msgspec.structs import replace

from wakeline.wire.content import AttachedFile, Embed, Forward, Part, Placeholder, Table, Text, Voice, files_in, walk
from wakeline.wire.facts import Entry

MAX_ATTACHMENTS = 50
MAX_CONTENT_DEPTH = 6
MAX_PARTS = 1000
MAX_CONTENT_LENGTH = 200_000
"""In characters. A table's row, a cell and a field each count as one more, so that empty ones are bounded too."""

_MAX_FILE_NAME_LENGTH = 255
_TOO_MUCH = "the rest of this message, which is over Wakeline's size limit"


def normalize_content(entry: Entry) -> None:
    """Changes `entry` in place. Doing it twice changes nothing more."""
    if replied_to := entry.reply_to:
        entry.reply_to_id = replied_to.id
        # Only one level is kept: the message that `replied_to` itself answers is known by its id alone.
        if replied_to.reply_to:
            replied_to.reply_to_id, replied_to.reply_to = replied_to.reply_to.id, None
        replied_to.data = None
        if len(replied_to.attachments) > MAX_ATTACHMENTS:
            replied_to.content = [*replied_to.content, *map(AttachedFile, replied_to.attachments[MAX_ATTACHMENTS:])]
            replied_to.attachments = replied_to.attachments[:MAX_ATTACHMENTS]
        normalize_content(replied_to)
    if not entry.content:
        return
    budget = _Budget({file.ref for file in entry.attachments})
    entry.content = budget.fit(entry.content, MAX_CONTENT_DEPTH)
    if budget.exceeded and entry.content[-1:] != [Placeholder(_TOO_MUCH)]:
        entry.content.append(Placeholder(_TOO_MUCH))
    listed = {file.ref for file in entry.attachments}
    nested = {file.ref: file for file in files_in(entry.content) if file.ref not in listed}
    entry.attachments = [*entry.attachments, *nested.values()]
    _disown_forwarded_words(entry)


def _disown_forwarded_words(entry: Entry) -> None:
    """Some providers put a forward's words in the message's own text, and an adapter may pass that on."""
    forwards = [part for part in entry.content if isinstance(part, Forward)]
    forwarded = [part.text.strip() for part in walk(forwards) if isinstance(part, Text)]
    if entry.text.strip() in forwarded:
        entry.text = ""
    if not entry.text.strip() and not entry.reply_to_id and any("@" in text for text in forwarded):
        entry.addressed = entry.mentions_others = False


class _Budget:
    """Keeps parts in reading order until a limit is reached."""

    def __init__(self, file_refs: set[str]) -> None:
        self.exceeded = False
        self._file_refs = file_refs
        self._parts_left = MAX_PARTS
        self._length_left = MAX_CONTENT_LENGTH

    def fit(self, content: Sequence[Part], depth: int) -> list[Part]:
        kept: list[Part] = []
        for part in content:
            if self._parts_left <= 0 or self._length_left <= 0:
                self.exceeded = True
                break
            self._parts_left -= 1
            kept.append(self._part(part, depth))
        return kept

    def _part(self, part: Part, depth: int) -> Part:
        if isinstance(part, Forward | Embed) and depth == 1:
            return Placeholder("content that is nested too deeply")
        changes: dict[str, Any] = {}
        if isinstance(part, AttachedFile | Voice) and (file := part.file):
            changes["file"] = replace(file, name=file.name[:_MAX_FILE_NAME_LENGTH])
            if file.ref in self._file_refs or len(self._file_refs) < MAX_ATTACHMENTS:
                self._file_refs.add(file.ref)
            elif isinstance(part, Voice):
                changes["file"] = None
            else:
                return Placeholder(f"the file {changes['file'].name}, since the message has too many")
        for name in part.__struct_fields__:
            if isinstance(value := getattr(part, name), str):
                changes[name] = self._text(value)
        if isinstance(part, Table):
            changes["rows"] = self._rows(part.rows)
        if isinstance(part, Embed):
            changes["fields"] = [(row[0], "".join(row[1:])) for row in self._rows(part.fields) if row]
        if isinstance(part, Forward | Embed):
            changes["content"] = self.fit(part.content, depth - 1)
        return replace(part, **changes)

    def _rows(self, rows: Sequence[Sequence[str]]) -> list[list[str]]:
        kept: list[list[str]] = []
        for row in rows:
            if not self._take_one():
                break
            kept.append([self._text(cell) for cell in row if self._take_one()])
        return kept

    def _take_one(self) -> bool:
        self.exceeded |= self._length_left <= 0
        self._length_left -= 1
        return self._length_left >= 0

    def _text(self, text: str) -> str:
        kept = text[: max(self._length_left, 0)]
        self.exceeded |= len(kept) < len(text)
        self._length_left -= len(kept)
        return kept
