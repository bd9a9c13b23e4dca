"""Translates a mail into a fact, and ingests it. Each correspondent is a channel, so citing an id opens no thread."""

import asyncio
import hashlib
import re
from datetime import datetime
from email.message import Message

import msgspec

from wakeline.adapters.api import (
    AttachedFile,
    Author,
    Channel,
    Context,
    Entry,
    EntryRef,
    Fact,
    Part,
    Permanent,
    Placeholder,
    Subject,
    Voice,
)
from wakeline.adapters.email.authentication import is_authenticated
from wakeline.adapters.email.bounces import failure_in
from wakeline.adapters.email.config import EmailConfig
from wakeline.adapters.email.content import MAX_MAIL_BYTES, Body, BodyReader, TooComplex, parse, parse_head, recipients
from wakeline.adapters.email.headers import every, first, is_address, mailboxes, message_ids, readable
from wakeline.adapters.email.loops import ReplyCounter, is_automatic
from wakeline.adapters.email.quoting import split_text

_NOBODY = "unknown-sender"
_FORWARD_PREFIX = re.compile(r"(?:fwd?|wg|tr|rv|転送|转发) ?[:：]", re.IGNORECASE)
_PLUS_TAG = re.compile(r"\+[^@]*")
_REFERENCES_KEPT = 20
_NOTE_KEY = "mail"
# What the standard library raises for a malformed parameter, such as a file name in an unknown encoding.
_UNREADABLE = (TooComplex, ValueError, TypeError, LookupError, RecursionError)


class Note(msgspec.Struct):
    """What is kept with an entry, besides the mirror's copy."""

    digest: str
    references: list[str]


async def load_note(context: Context, entry: EntryRef) -> Note | None:
    note: Note | None = msgspec.convert(await context.load_secret(_NOTE_KEY, of=entry), Note | None)
    return note


class Inbound:
    def __init__(self, config: EmailConfig, context: Context) -> None:
        self._config = config
        self._context = context
        self._replies = ReplyCounter(context)

    async def ingest(self, raw: bytes, place: str, arrived: datetime) -> None:
        """`place` says where the mail is in the mailbox, for fetching its files."""
        head = await asyncio.to_thread(parse_head, raw)
        if head.get_content_type() == "multipart/report" and (failure := await asyncio.to_thread(self._failure, raw)):
            await self._context.report_failure(*failure)
        fact, note = await asyncio.to_thread(self._translate, head, raw, place)
        entry, sender = fact.entry, fact.channel.id
        entry.provider_time = arrived
        if _may_be_answered(entry):
            entry.bulk = await self._replies.is_exhausted(sender)
            known = await load_note(self._context, EntryRef(sender, entry.id))
            if known and known.digest != note.digest:
                entry.id = _made_up_id(note.digest)  # Under the reused id, it would be taken for an edit.
            await self._context.save_secret(_NOTE_KEY, msgspec.to_builtins(note), of=EntryRef(sender, entry.id))
        await self._context.ingest([fact])

    def _failure(self, raw: bytes) -> tuple[EntryRef, Permanent] | None:
        try:
            return failure_in(parse(raw), self._config.address)
        except _UNREADABLE:
            return None

    def _translate(self, head: Message, raw: bytes, place: str) -> tuple[Fact, Note]:
        author = self._author(head)
        entry = Entry(id="", author=author, event="mail", more_follows=False)
        entry.own, entry.bulk = author.id == self._config.address, is_automatic(head, author.id)
        entry.addressed = any(self._is_own(address) for _, address in mailboxes(head, "to"))
        entry.mentions_others = not entry.addressed
        # The body of a mail that will be ignored is not even read.
        if _may_be_answered(entry):
            _fill(entry, head, _body(raw, place))
        digest, own_ids = _digest(head, entry), message_ids(head, "message-id")
        entry.id = own_ids[0] if own_ids else _made_up_id(digest)
        parents = message_ids(head, "in-reply-to")[:1]
        references = [it for it in message_ids(head, "references") if it != entry.id]
        entry.thread_id = references[0] if references else None
        # A reply to the agent always addresses it, which one that only copies it must not.
        entry.reply_to_id = parents[0] if parents and entry.addressed else None
        channel = Channel(id=author.id, kind="im_group", reply_mode="entry", name=author.id, public=False)
        fact = Fact(kind="entry", source_event_id=digest, channel=channel, entry=entry)
        return fact, Note(digest, (references or parents)[-_REFERENCES_KEPT:])

    def _author(self, head: Message) -> Author:
        senders = mailboxes(head, "from")
        if len(every(head, "from")) != 1 or len(senders) != 1 or not is_address(senders[0][1]):
            return Author(id=_NOBODY, name=readable(first(head, "from")) or None, authenticated=False)
        name, address = senders[0]
        domain = address.rpartition("@")[2]
        authenticated = is_authenticated(head, domain, self._config.authserv_id)
        return Author(
            id=address,
            # A name alone could be anyone's, and admins approve a sender by what is shown.
            name=f"{name[:80]} <{address}>" if name else address,
            authenticated=authenticated,
            trusted=authenticated and domain in self._config.trusted_domains,
        )

    def _is_own(self, address: str) -> bool:
        return self._config.address in (address, _PLUS_TAG.sub("", address))


def _may_be_answered(entry: Entry) -> bool:
    return bool(entry.author and entry.author.authenticated) and not (entry.own or entry.bulk)


def _body(raw: bytes, place: str) -> Body:
    try:
        mail = parse(raw)
        body = BodyReader(mail, place).read(mail)
    except _UNREADABLE:
        return Body(parts=[Placeholder("a mail whose structure cannot be read")])
    if len(raw) >= MAX_MAIL_BYTES:
        body.parts = [Placeholder(f"the files of a mail that is larger than {MAX_MAIL_BYTES >> 20} MiB")]
    return body


def _fill(entry: Entry, head: Message, body: Body) -> None:
    subject = readable(first(head, "subject"))
    is_reply = bool(first(head, "in-reply-to") or first(head, "references")) and not _FORWARD_PREFIX.match(subject)
    entry.text, below = split_text(body.text, is_reply=is_reply)
    parts: list[Part] = [*below, *(body.parts if entry.text else map(_as_voice, body.parts))]
    if not (entry.text or parts or is_reply):
        entry.text = subject
    has_others = not entry.addressed or len(mailboxes(head, "to") + mailboxes(head, "cc")) > 1
    entry.content = [*([Subject(subject)] if subject else []), *(recipients(head) if has_others else []), *parts]


def _as_voice(part: Part) -> Part:
    is_recording = isinstance(part, AttachedFile) and (part.file.content_type or "").startswith("audio/")
    return Voice(part.file) if is_recording and isinstance(part, AttachedFile) else part


def _digest(head: Message, entry: Entry) -> str:
    """The same for each copy of a mail, whichever way it came and wherever it lies in the mailbox."""
    files = [(it.file.name, it.file.size) for it in entry.content if isinstance(it, AttachedFile | Voice) and it.file]
    named = [first(head, name) for name in ("from", "message-id", "date", "subject")]
    return hashlib.sha256(msgspec.json.encode([named, entry.text, files])).hexdigest()[:32]


def _made_up_id(digest: str) -> str:
    return f"{digest}@wakeline.invalid"
