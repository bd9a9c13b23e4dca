"""Reads what a Telegram message can carry besides text: files, polls, places and the like."""

from collections.abc import Callable
from typing import Any, TypeVar

from msgspec import Struct, convert

from wakeline.adapters.api import AttachedFile, Attachment, Embed, Part, Placeholder, Voice
from wakeline.adapters.telegram.payloads import MISSHAPEN, Entity, Number, Payload, Peer
from wakeline.adapters.telegram.text import Body, markdown_of

T = TypeVar("T")
Found = list[Part | Attachment]

# Telegram repeats these in an older field, for bots that do not know the newer one.
_ALSO_SENT_AS = {"animation": "document", "venue": "location", "live_photo": "photo"}
_MAX_DEPTH = 4


class _File(Struct):
    file_id: str
    file_name: str = ""
    mime_type: str | None = None
    file_size: Number | None = None
    width: int = 0
    height: int = 0
    duration: Number | None = None
    title: str = ""
    performer: str = ""
    emoji: str = ""
    is_animated: bool = False
    is_video: bool = False

    def attachment(self, name: str, content_type: str | None = None) -> Attachment:
        content_type = self.mime_type or content_type
        return Attachment(name=self.file_name or name, ref=self.file_id, content_type=content_type, size=self.file_size)


class _Location(Struct):
    latitude: float
    longitude: float
    live_period: Number | None = None

    def __str__(self) -> str:
        return f"{self.latitude}, {self.longitude}"


class _Venue(Struct):
    location: _Location
    title: str = ""
    address: str = ""


class _Contact(Struct):
    phone_number: str
    first_name: str = ""
    last_name: str = ""
    vcard: str = ""


class _Item(Struct):
    """An option of a poll, or a task of a checklist."""

    text: str
    text_entities: list[Entity] = []
    voter_count: Number = 0
    media: Payload = {}
    completion_date: Number = 0
    completed_by_user: Peer | None = None
    completed_by_chat: Peer | None = None


class _Poll(Struct):
    question: str
    options: list[_Item] = []
    type: str = "regular"
    is_closed: bool = False
    correct_option_ids: list[int] = []
    description: str = ""
    description_entities: list[Entity] = []
    explanation: str = ""
    explanation_entities: list[Entity] = []
    media: Payload = {}
    explanation_media: Payload = {}


class _Checklist(Struct):
    title: str
    tasks: list[_Item] = []


class _Dice(Struct):
    emoji: str
    value: Number


class _Story(Struct):
    chat: Peer


class _PaidMedia(Struct):
    star_count: Number
    paid_media: list[Payload]


class _Offer(Struct):
    """A game, an invoice, a giveaway or a gift."""

    title: str = ""
    description: str = ""
    prize_description: str = ""
    text: str = ""
    currency: str = ""
    total_amount: Number | None = None
    winner_count: Number | None = None
    winners: list[Peer] = []
    chats: list[Peer] = []


class _Link(Struct):
    url: str = ""
    is_disabled: bool = False


class _Button(Struct):
    text: str
    url: str = ""


class _Keyboard(Struct):
    inline_keyboard: list[list[_Button]]


def label_of(field: str) -> str:
    return field[:64].replace("_", " ")


class MediaReader:
    """Adds the media fields of a message, or of anything shaped like one, to a `Body`."""

    def __init__(self, body: Body, depth: int = 0) -> None:
        self._body = body
        self._depth = depth

    def read(self, fields: Payload) -> None:
        """An object in a field that is not known here becomes a placeholder named after the field."""
        repeated = {older for newer, older in _ALSO_SENT_AS.items() if newer in fields}
        for name, value in fields.items():
            if name in repeated or not (isinstance(value, dict | list) and value):
                continue
            found = self._found(name, value)
            self._body.files += [it for it in found if isinstance(it, Attachment)]
            self._body.parts += [it for it in found if not isinstance(it, Attachment)]

    def _found(self, name: str, value: Any) -> Found:
        try:
            found = (_files(name, value) or self._cards(name, value)) if self._depth < _MAX_DEPTH else None
        except MISSHAPEN:
            found = None
        return [Placeholder(f"Telegram's {label_of(name)}")] if found is None else found

    def _cards(self, name: str, value: Any) -> Found | None:
        def one(shape: type[T], describe: Callable[[T], Part]) -> Found:
            return [describe(convert(value, shape))]

        match name:
            case "location":
                return one(_Location, lambda it: Embed("live location" if it.live_period else name, text=str(it)))
            case "venue":
                return one(_Venue, lambda it: Embed("location", it.title, text=f"{it.address}\n{it.location}"))
            case "contact":
                return one(_Contact, _contact)
            case "poll":
                return one(_Poll, self._poll)
            case "checklist":
                return one(_Checklist, lambda it: Embed(name, it.title, text="\n".join(map(self._task, it.tasks))))
            case "dice":
                return one(_Dice, lambda it: Embed(name, text=f"{it.emoji} {it.value}"))
            case "story" | "reply_to_story":
                what = "a story" if name == "story" else "the story replied to"
                return one(_Story, lambda it: Placeholder(f"{what}, by {it.chat.name}"))
            case "paid_media":
                return one(_PaidMedia, self._paid_media)
            case "live_photo":
                still = self._nested({"photo": value.get("photo")}) if isinstance(value, dict) else []
                return [*still, convert(value, _File).attachment("live-photo.mp4", "video/mp4")]
            case "game" | "invoice" | "giveaway" | "giveaway_winners" | "gift" | "unique_gift":
                return one(_Offer, lambda it: _offer(label_of(name), it))
            case "link" | "link_preview_options":
                link = convert(value, _Link)
                is_new = link.url and not link.is_disabled and link.url not in self._body.text
                return [Embed("link preview", url=link.url)] if is_new else []
            case "reply_markup":
                buttons = [button for row in convert(value, _Keyboard).inline_keyboard for button in row]
                return [Embed("buttons", text="\n".join(f"{it.text} {it.url}".strip() for it in buttons))]
        return None

    def _poll(self, poll: _Poll) -> Embed:
        fields = [
            (option.text, f"{option.voter_count} votes" + (", correct" if number in poll.correct_option_ids else ""))
            for number, option in enumerate(poll.options)
        ]
        if poll.explanation:
            fields.append(("Explanation", self._markdown(poll.explanation, poll.explanation_entities)))
        media = [poll.media, *(option.media for option in poll.options), poll.explanation_media]
        return Embed(
            kind=("closed " if poll.is_closed else "") + ("quiz" if poll.type == "quiz" else "poll"),
            title=poll.question,
            text=self._markdown(poll.description, poll.description_entities) or None,
            fields=fields,
            content=[part for item in media for part in self._nested(item)],
        )

    def _task(self, task: _Item) -> str:
        by = task.completed_by_user or task.completed_by_chat
        line = f"[{'x' if by or task.completion_date else ' '}] {self._markdown(task.text, task.text_entities)}"
        return f"{line} (done by {by.name})" if by else line

    def _paid_media(self, paid: _PaidMedia) -> Embed:
        locked = Placeholder("media that has not been paid for")
        content = [part for item in paid.paid_media for part in self._nested(item) or [locked]]
        return Embed("paid media", text=f"{paid.star_count} stars", content=content)

    def _nested(self, fields: Payload) -> list[Part]:
        body = Body(self._body.bot)
        MediaReader(body, self._depth + 1).read(fields)
        return body.nested()

    def _markdown(self, text: str, entities: list[Entity]) -> str:
        return markdown_of(text, entities, Body(self._body.bot))


def _files(name: str, value: Any) -> Found | None:
    match name:
        case "photo":
            largest = max(convert(value, list[_File]), key=lambda size: size.width * size.height)
            return [largest.attachment("photo.jpg", "image/jpeg")]
        case "document":
            return [convert(value, _File).attachment("file")]
        case "video" | "animation":
            return [convert(value, _File).attachment(f"{name}.mp4", "video/mp4")]
        case "audio":
            audio = convert(value, _File)
            tags = [Embed(name, audio.title, text=audio.performer)] if audio.title or audio.performer else []
            return [audio.attachment("audio"), *tags]
        case "voice" | "voice_note" | "video_note":
            note = convert(value, _File)
            kind = ("video.mp4", "video/mp4") if name == "video_note" else ("voice.ogg", "audio/ogg")
            return [Voice(note.attachment(*kind), duration_s=note.duration)]
        case "sticker":
            sticker = convert(value, _File)
            if sticker.is_animated or sticker.is_video:
                return [Placeholder(f"an animated sticker {sticker.emoji}".strip())]
            picture = AttachedFile(sticker.attachment("sticker.webp", "image/webp"))
            return [Embed(name, text=sticker.emoji, content=[picture])]
    return None


def _contact(contact: _Contact) -> Embed:
    name = f"{contact.first_name} {contact.last_name}".strip()
    return Embed("contact", name, text=f"{contact.phone_number}\n{contact.vcard}".strip())


def _offer(kind: str, offer: _Offer) -> Embed:
    fields = {
        "Price, in the currency's smallest unit": offer.total_amount and f"{offer.total_amount} {offer.currency}",
        "Winners": ", ".join(winner.name for winner in offer.winners) or offer.winner_count,
        "Chats to join": ", ".join(chat.name for chat in offer.chats),
    }
    text = "\n".join(filter(None, [offer.description, offer.prize_description, offer.text]))
    return Embed(kind, offer.title, text=text, fields=[(name, str(value)) for name, value in fields.items() if value])
