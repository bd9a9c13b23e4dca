"""Turns Telegram's text and entities into Markdown, and notes whom the sender's own words mention."""

import re
from dataclasses import dataclass, field

from wakeline.adapters.api import AttachedFile, Attachment, Part, Text
from wakeline.adapters.telegram.payloads import Entity, Peer

_QUOTATIONS = frozenset({"blockquote", "expandable_blockquote"})
_MENTIONS = frozenset({"mention", "text_mention", "bot_command"})


@dataclass
class Body:
    """What a message shows, gathered as it is read."""

    bot: Peer
    text: str = ""
    parts: list[Part] = field(default_factory=list)
    files: list[Attachment] = field(default_factory=list)
    mentions_bot: bool = False
    mentions_others: bool = False

    def mention(self, written: str, user: Peer | None = None) -> str:
        """Notes a mention or a `/command@bot`, and returns how it is written for the agent."""
        if user:
            self._note_mention(user.id == self.bot.id)
            return "@" + "_".join(written.removeprefix("@").split())
        command, _, username = written.partition("@")
        of_bot = username.casefold() == self.bot.username.casefold()
        if username:
            self._note_mention(of_bot)
        return command if command and of_bot else written

    def nested(self) -> list[Part]:
        """All of it as the content of a forward or an embed, where a mention counts for nothing."""
        return [*([Text(self.text)] if self.text else []), *self.parts, *map(AttachedFile, self.files)]

    def _note_mention(self, of_bot: bool) -> None:
        self.mentions_bot |= of_bot
        self.mentions_others |= not of_bot


def markdown_of(text: str, entities: list[Entity], body: Body) -> str:
    """Keeps the formatting that changes the meaning: links, code, quotations and struck-out words."""
    units = text.encode("utf-16-le", "surrogatepass")

    def between(start: int, end: int) -> str:
        return units[2 * start : 2 * end].decode("utf-16-le", "surrogatepass")

    # Each edit is a position, a rank among the edits there, the end of what it replaces, and the new text.
    edits: list[tuple[int, int, int, str]] = []
    quoted_until = mentioned_until = 0
    outermost_first = sorted(entities, key=lambda it: (it.offset, -it.length, it.type not in _QUOTATIONS))
    for rank, entity in enumerate(outermost_first, 1):
        start, end = entity.offset, entity.offset + entity.length
        if entity.type in _QUOTATIONS and start >= quoted_until:
            quoted_until = end
            edits += [(line, 0, line, "> ") for line in _line_starts(units, start, end)]
        elif entity.type in _MENTIONS and start >= max(quoted_until, mentioned_until):
            mentioned_until = end
            edits.append((start, len(entities) + 1, end, body.mention(between(start, end), entity.user)))
        elif marks := _marks(entity):
            edits += [(start, rank, start, marks[0]), (end, -rank, end, marks[1])]
    pieces, done = [], 0
    for start, _, end, replacement in sorted(edits):
        pieces += [between(done, start), replacement]
        done = max(done, end)
    return "".join(pieces) + between(done, len(units))


def _line_starts(units: bytes, start: int, end: int) -> list[int]:
    breaks = (found.end() for found in re.finditer(b"\n\0", units[2 * start : 2 * end - 2]))
    return [start, *(start + after // 2 for after in breaks if after % 2 == 0)]


def _marks(entity: Entity) -> tuple[str, str] | None:
    match entity.type:
        case "text_link":
            return "[", f"]({entity.url})"
        case "code":
            return "`", "`"
        case "pre":
            return f"```{entity.language}\n", "\n```"
        case "strikethrough":
            return "~~", "~~"
    return None
