"""Decrypts a room's events with the Megolm keys that their senders have shared. Any instance may do so."""

from functools import cache
from importlib.util import find_spec

from msgspec.structs import replace

from wakeline.adapters.api import BadRequest, Context, Permanent, Retryable, msg, parse_json
from wakeline.adapters.matrix.payloads import ENCRYPTED, Event, Json, object_at, text_at

MEGOLM = "m.megolm.v1.aes-sha2"
# vodozemac wants a key for its pickles. They need none, since the gateway stores them encrypted.
PICKLE_KEY = bytes(32)


class KeyMissing(Retryable):
    """The event's key has not arrived."""


class Undecryptable(Permanent):
    """No key will help."""


@cache
def has_extra() -> bool:
    return find_spec("vodozemac") is not None


def lacks_extra() -> str:
    return msg("Encrypted rooms need Wakeline's extra `matrix`. Until it is installed, nothing is read or sent there")


def _key_name(room_id: str, sender: str, session_id: str) -> str:
    """A key opens only the events of the user who shared it, in the room that it was shared for."""
    return f"megolm {room_id} {sender} {session_id}"


async def keep_room_key(context: Context, sender: str, content: Json) -> None:
    """Raises `ValueError` for a malformed key."""
    from vodozemac import InboundGroupSession, SessionKey

    session = InboundGroupSession(SessionKey(text_at(content, "session_key")))
    name = _key_name(text_at(content, "room_id"), sender, session.session_id)
    known = await context.load_secret(name)
    if not known or session.first_known_index < InboundGroupSession.from_pickle(known, PICKLE_KEY).first_known_index:
        await context.save_secret(name, session.pickle(PICKLE_KEY))


async def decrypt(context: Context, room_id: str, event: Event) -> tuple[Event, str]:
    """The event in the clear, and an id that is the same for each copy of it, even if its ciphertext is posted anew."""
    if event.type != ENCRYPTED or not event.content:
        return event, event.event_id
    if not has_extra():
        raise Undecryptable(lacks_extra())
    from vodozemac import InboundGroupSession, MegolmMessage

    if event.content.get("algorithm") != MEGOLM:
        raise Undecryptable("A message is encrypted in an unknown way")
    session_id = text_at(event.content, "session_id")
    if not (pickle := await context.load_secret(_key_name(room_id, event.sender, session_id))):
        raise KeyMissing("The key of an encrypted message has not arrived")
    try:
        message = MegolmMessage.from_base64(text_at(event.content, "ciphertext"))
        session = InboundGroupSession.from_pickle(pickle, PICKLE_KEY)
        if message.message_index() < session.first_known_index:
            raise KeyMissing("An encrypted message is older than the key that was shared")
        clear = parse_json(session.decrypt(message).plaintext)
    except (ValueError, BadRequest):
        raise Undecryptable("An encrypted message is damaged") from None
    if text_at(clear, "room_id") != room_id:
        raise Undecryptable("An encrypted message was meant for another room")
    # The relation stays in the clear for the server, and only that copy counts.
    content = object_at(clear, "content") | {"m.relates_to": event.relation}
    kind = text_at(clear, "type")
    # The server has not checked that its sender may redact.
    kind = "" if kind in ("m.room.redaction", ENCRYPTED) else kind
    return replace(event, type=kind, content=content), f"{session_id}:{message.message_index()}"
