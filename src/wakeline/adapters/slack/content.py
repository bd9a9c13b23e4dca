"""Translates what a Slack message shows into its sender's text and other content."""

import re
from collections.abc import Mapping
from datetime import UTC, datetime
from itertools import groupby
from typing import Any

from wakeline.adapters.api import (
    AttachedFile,
    BadRequest,
    Embed,
    Forward,
    Part,
    Placeholder,
    Quote,
    Table,
    Text,
    shaped,
)
from wakeline.adapters.slack.blocks import markup_of
from wakeline.adapters.slack.files import attachment_of, content_of_file
from wakeline.adapters.slack.markdown import mentioned_users, readable
from wakeline.adapters.slack.payloads import LegacyAttachment, Message

_WORD = re.compile(r"[^\W_]+|[^\w\s\x00-\x7f]")
_QUOTE_MARK = re.compile(r"&gt;(?!&gt;) ?")
_MAX_DEPTH = 4


class Reading:
    """One message, read with the given names for user ids."""

    def __init__(self, message: Message, handles: Mapping[str, str], *, own: bool = False) -> None:
        self._handles = handles
        self.users: dict[str, None] = {}
        """Everyone who is named anywhere in the message, in order."""
        self.own_markup = ""
        """The sender's own words, which alone can mention someone."""
        attachments = list(map(_attachment, message.attachments))
        markup, blocks = _words_and_extras(message.text or "", message.blocks, prefer_blocks=own)
        # An app's alert often has its words only in attachments.
        in_attachments = not markup
        if in_attachments:
            markup = "\n\n".join(filter(None, (_words_of(it) for it in attachments if it and it.is_senders)))
        self.text, self.content = self._split_at_quotes(markup, keep_whole=bool(own or message.bot_id))
        self.content += self._blocks([block for block in blocks if not own or _is_table(block)])
        for attachment in attachments:
            self.content += self._attached(attachment, _MAX_DEPTH, words_taken=in_attachments)
        self.content += [part for file in message.files for part in content_of_file(file)]
        if not (self.text or self.content or message.files or own):
            self.content = [Placeholder(f"a Slack message of the type {message.subtype or 'message'}")]

    def _readable(self, markup: str | None) -> str:
        self.users |= dict.fromkeys(mentioned_users(markup or ""))
        return readable(markup or "", self._handles)

    def _split_at_quotes(self, markup: str, *, keep_whole: bool) -> tuple[str, list[Part]]:
        runs = _quoted_runs(markup)
        self.own_markup = "\n".join(text for is_quote, text in runs if not is_quote)
        quotes = [text for is_quote, text in runs if is_quote]
        if keep_whole or not quotes:
            return self._readable(markup), []
        if len(quotes) == 1:
            return self._readable(self.own_markup).strip(), [Quote(self._readable(quotes[0]))]
        # Answers between several quotations make sense only in their order.
        opening = "" if runs[0][0] else self._readable(runs.pop(0)[1])
        return opening, [(Quote if is_quote else Text)(self._readable(text)) for is_quote, text in runs if text]

    def _blocks(self, blocks: list[Any]) -> list[Part]:
        content: list[Part] = []
        for is_table, group in groupby(blocks, _is_table):
            if is_table:
                content += map(self._table, group)
            elif text := self._readable(markup_of(list(group))):
                content.append(Text(text))
        return content

    def _table(self, block: dict[str, Any]) -> Table:
        rows = [row if isinstance(row, list) else [row] for row in block["rows"]]
        title = self._readable(markup_of(block.get("caption")))
        return Table([[self._readable(markup_of(cell)) for cell in row] for row in rows], title or None)

    def _attached(self, it: LegacyAttachment | None, depth: int, *, words_taken: bool = False) -> list[Part]:
        if it is None or depth == 0:
            return [Placeholder("a Slack attachment")]
        if it.is_forward:
            return [self._forward(it, depth)]
        words_taken &= it.is_senders
        inner = self._inner(it, it.blocks, depth)
        details = {"author": it.author_name, "site": it.service_name, "footer": it.footer}
        fields = [(field.title or "", str(field.value if field.value is not None else "")) for field in it.fields]
        fields += [(name, value) for name, value in details.items() if value]
        title, text = (None, None) if words_taken else (it.title, it.text if it.title else _words_of(it))
        text = "\n".join(filter(None, (it.pretext, text)))
        url = it.title_link or it.from_url
        if not (title or text or fields or url) and all(isinstance(part, Table) for part in inner):
            return inner  # A pasted table arrives as an attachment.
        return [
            Embed(
                kind="card" if it.is_senders else "link preview",
                title=self._readable(title) or None,
                url=url,
                text=self._readable(text) or None,
                fields=[(self._readable(name), self._readable(value)) for name, value in fields],
                content=inner,
            )
        ]

    def _inner(self, it: LegacyAttachment, blocks: list[Any], depth: int) -> list[Part]:
        content = self._blocks([*blocks, *it.actions])
        for file in it.files:
            content += [AttachedFile(attachment)] if (attachment := attachment_of(file)) else []
            content += content_of_file(file)
        for nested in it.attachments:
            content += self._attached(_attachment(nested), depth - 1)
        media = {"an image": it.image_url, "a video": it.video_url}
        return content + [Placeholder(f"{kind} at {url}") for kind, url in media.items() if url]

    def _forward(self, it: LegacyAttachment, depth: int) -> Forward:
        blocks = [*it.blocks, *(block for shared in it.message_blocks for block in shared.message.blocks)]
        markup, blocks = _words_and_extras(it.text or "", blocks)
        words = "\n".join(filter(None, (it.pretext, it.title, markup)))
        fields = [Text(self._readable(f"{field.title or ''}: {field.value}")) for field in it.fields]
        content = [*([Text(self._readable(words))] if words else []), *fields, *self._inner(it, blocks, depth)]
        if it.author_id and not it.author_name:
            self.users[it.author_id] = None
        ts = str(it.ts or "")
        is_timestamp = ts.replace(".", "", 1).isdecimal() and float(ts) < 1e11
        return Forward(
            content=content or [Text(self._readable(it.fallback)) if it.fallback else Placeholder("its content")],
            author=it.author_name or self._handles.get(it.author_id or "", it.author_id),
            place=it.channel_name or it.channel_id,
            time=datetime.fromtimestamp(float(ts), UTC) if is_timestamp else None,
            url=it.from_url,
            channel_id=it.channel_id,
            entry_id=ts or None,
        )


def _attachment(value: Any) -> LegacyAttachment | None:
    """None for one of an unknown shape, which must not cost the whole message."""
    try:
        return shaped(value, LegacyAttachment)
    except BadRequest:
        return None


def _words_of(attachment: LegacyAttachment) -> str:
    words = "\n".join(filter(None, (attachment.title, attachment.text)))
    return words or ("" if any(map(_is_table, attachment.blocks)) else attachment.fallback or "")


def _is_table(block: Any) -> bool:
    return isinstance(block, dict) and isinstance(block.get("rows"), list)


def _words_and_extras(text: str, blocks: list[Any], *, prefer_blocks: bool = False) -> tuple[str, list[Any]]:
    """A message's words, and the blocks that show more.

    A person's `text` repeats their blocks. An app's is often only a summary for notifications, or is empty.
    """
    tables = list(filter(_is_table, blocks))
    markup = markup_of([block for block in blocks if not _is_table(block)])
    if text and markup in ("", text):
        return text, tables
    remaining = iter(_WORD.findall(text))
    if text and all(word in remaining for word in _WORD.findall(_without_labels(markup))):
        return text, tables
    return (markup, tables) if prefer_blocks or not text else (text, blocks)


def _without_labels(markup: str) -> str:
    """Turns `[label](url)` round, to the order in which `text` has a link: `<url|label>`."""
    return re.sub(r"\[([^\[\]\n]*)\]\(([^\s\[\]]*)\)", r"\2 \1", markup)


def _quoted_runs(markup: str) -> list[tuple[bool, str]]:
    """Splits the markup into runs of lines, each with whether it is a block quote."""
    lines, in_code = [], False
    for line in markup.split("\n"):
        mark = None if in_code else _QUOTE_MARK.match(line)
        lines.append((bool(mark), line[mark.end() :] if mark else line))
        in_code ^= line.count("```") % 2 == 1
    return [(is_quote, "\n".join(line for _, line in run)) for is_quote, run in groupby(lines, lambda it: it[0])]
