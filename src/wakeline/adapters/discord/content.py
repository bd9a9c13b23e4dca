"""Reads all that a Discord message shows: its text, embeds, components, poll, stickers and files."""

import re
from collections.abc import Callable, Iterator, Mapping
from datetime import UTC, datetime
from pathlib import PurePosixPath
from typing import Any, TypeVar

from msgspec import ValidationError, convert

from wakeline.adapters.api import AttachedFile, Attachment, Embed, Part, Placeholder, Text, Voice
from wakeline.adapters.discord.payloads import Content, DiscordEmbed, MessageComponent, Poll, Upload

T = TypeVar("T")

MENTION = re.compile(r"<(@&|@|#)!?([0-9]{1,20})>")
_CUSTOM_EMOJI = re.compile(r"<a?(:\w{1,32}:)[0-9]{1,20}>")
_TIME = re.compile(r"<t:([0-9]{1,10})(?::[a-zA-Z])?>")
_QUOTATION = re.compile(r"^ *>>> (?s:.*)|^ *> .*", re.MULTILINE)
_ACTION_ROW, _BUTTON, _SECTION, _TEXT_DISPLAY, _SEPARATOR, _CONTAINER = 1, 2, 9, 10, 14, 17
_MENUS = frozenset({3, 5, 6, 7, 8})
_MEDIA = frozenset({11, 12, 13})
_MAX_DEPTH = 8


class Body:
    """What one message, or one forwarded message, shows. `ref` is where its files are: `channel/message`."""

    def __init__(self, content: Content, ref: str, names: Mapping[str, str]) -> None:
        self.parts: list[Part] = []
        self.files: list[Attachment] = []
        self._ref, self._names = ref, names
        self._lines = [content.content]
        self._controls: list[str] = []
        for component in components_of(content):
            self._add_component(component)
        has_words = any(self._lines)
        for embed in content.embeds:
            self._read(embed, DiscordEmbed, "an embed", lambda it: self._add_embed(it, is_the_message=not has_words))
        if content.poll:
            self._read(content.poll, Poll, "a poll", self._add_poll)
        if self._controls:
            self.parts.append(Embed("buttons and menus", text="\n".join(self._controls)))
        self.parts += [Placeholder(f"a sticker named {sticker.name}") for sticker in content.sticker_items]
        for upload in content.attachments:
            self._add_upload(upload)
        self.text = self._readable("\n".join(filter(None, self._lines)))

    def nested(self) -> list[Part]:
        return [*([Text(self.text)] if self.text else []), *self.parts, *map(AttachedFile, self.files)]

    def _read(self, value: Any, shape: type[T], label: str, add: Callable[[T], None]) -> None:
        if (found := fitting(value, shape)) is None:
            self.parts.append(Placeholder(label))
        else:
            add(found)

    def _readable(self, text: str) -> str:
        text = _TIME.sub(lambda tag: f"{datetime.fromtimestamp(int(tag[1]), UTC):%Y-%m-%d %H:%M:%S} UTC", text)
        return _CUSTOM_EMOJI.sub(r"\1", MENTION.sub(lambda tag: self._names.get(tag[2], tag[0]), text))

    def _add_embed(self, embed: DiscordEmbed, *, is_the_message: bool) -> None:
        card = Embed("card" if embed.type == "rich" else "link preview", url=embed.url)
        if is_the_message and embed.type == "rich":
            # An alert is often only an embed, and filters look for its words in the text.
            self._lines += [embed.title, embed.description, *(f"{it.name}: {it.value}" for it in embed.fields)]
        else:
            card.title, card.text = self._readable(embed.title), self._readable(embed.description)
            card.fields = [(self._readable(it.name), self._readable(it.value)) for it in embed.fields]
        details = {"From": embed.author, "Site": embed.provider, "Footer": embed.footer}
        card.fields += [
            (name, " ".join(filter(None, [it.name, it.text, it.url]))) for name, it in details.items() if it
        ]
        card.fields += [("Time", embed.timestamp)] if embed.timestamp else []
        media = {"an image": embed.image, "a thumbnail": embed.thumbnail, "a video": embed.video}
        card.content = [Placeholder(f"{label} at {it.url}") for label, it in media.items() if it and it.url]
        if card.title or card.text or card.url or card.fields or card.content:
            self.parts.append(card)

    def _add_poll(self, poll: Poll) -> None:
        votes = {it.id: f"{it.count} votes" for it in poll.results.answer_counts} if poll.results else None
        answers = [
            (it.poll_media.shown, "votes unknown" if votes is None else votes.get(it.answer_id, "0 votes"))
            for it in poll.answers
        ]
        self.parts.append(Embed("poll", poll.question.shown, fields=answers))

    def _add_component(self, component: MessageComponent) -> None:
        if component.type == _TEXT_DISPLAY:
            self._lines.append(component.content)
        elif component.type == _BUTTON:
            self._controls.append(f"{component.shown or 'A button'} {component.url or ''}".strip())
        elif component.type in _MENUS:
            options = "; ".join(f"{it.shown} {it.description or ''}".strip() for it in component.options)
            self._controls.append(f"{component.placeholder or 'A menu'}: {options}")
        elif component.type in _MEDIA:
            for item in component.items or [component]:
                if upload := item.upload:
                    self._add_upload(upload)
                elif item.media:
                    self.parts.append(Placeholder(f"{item.description or 'an image or a video'} at {item.media.url}"))
        elif component.type not in (_ACTION_ROW, _SECTION, _SEPARATOR, _CONTAINER):
            words = component.content or component.shown
            self.parts.append(Placeholder(f"a component of type {component.type} {words}".strip()))

    def _add_upload(self, upload: Upload) -> None:
        # Discord strips a name to ASCII, and then gives the original, without its extension, as the title.
        name = upload.title + PurePosixPath(upload.filename).suffix if upload.title else upload.filename
        # A file's URL expires, so `ref` names the message from which a fresh URL can be fetched.
        file = Attachment(name=name, ref=f"{self._ref}/{upload.id}", content_type=upload.content_type, size=upload.size)
        if upload.waveform:
            self.parts.append(Voice(file, duration_s=upload.duration_secs))
        else:
            self.files.append(file)
        if upload.description:
            self.parts.append(Embed("file description", name, text=upload.description))


def written_text(content: Content) -> str:
    return "\n".join([content.content, *(it.content for it in components_of(content) if it.type == _TEXT_DISPLAY)])


def without_quotations(text: str) -> str:
    return _QUOTATION.sub("", text)


def uploads_of(content: Content) -> list[Upload]:
    shown = [item.upload for component in components_of(content) for item in component.items or [component]]
    return [*content.attachments, *filter(None, shown)]


def components_of(content: Content) -> Iterator[MessageComponent]:
    """Every component, in reading order. One that cannot be read has type 0."""

    def walk(values: list[Any], depth: int) -> Iterator[MessageComponent]:
        for value in values:
            component = (fitting(value, MessageComponent) if depth < _MAX_DEPTH else None) or MessageComponent()
            yield component
            yield from walk([*component.components, *filter(None, [component.accessory])], depth + 1)

    return walk(content.components, 0)


def fitting(value: Any, shape: type[T]) -> T | None:
    try:
        return convert(value, shape)
    except (ValidationError, UnicodeEncodeError, RecursionError):
        return None
