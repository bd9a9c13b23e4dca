"""Reads a channel's entries for display as a conversation."""

from typing import Any

from sqlalchemy import select

from wakeline.pipeline.tools.cards import cards_by_id
from wakeline.store.paging import Page, Paging
from wakeline.store.schema.outbox import outbox
from wakeline.store.transaction import Reader
from wakeline.workspace.mirror.channels import channels_by_id
from wakeline.workspace.mirror.records import binding_entries_of
from wakeline.workspace.mirror.views import list_entries


def read_transcript(reader: Reader, workspace_id: str, channel_id: str, paging: Paging) -> Page[dict[str, Any]]:
    """Each entry also has its `card`, its `turn_uuid`, and whether it is an `aside`: a notice or a command.

    `typed` marks what a person wrote in the web chat, which is not Markdown.
    """
    is_web_chat = any(channel.chatting_user_id for channel in channels_by_id(reader, [channel_id]).values())
    page = list_entries(reader, workspace_id, channel_id, paging)
    cards = cards_by_id(reader, workspace_id, [entry["card_uuid"] for entry in page.items if entry["card_uuid"]])
    binding_entries = binding_entries_of(reader, [entry["uuid"] for entry in page.items]).values()
    asides = {seen.entry_id for seen in binding_entries if seen.state in ("notice", "command")}
    turns = {seen.entry_id: seen.turn_id for seen in binding_entries if seen.turn_id}
    shown = [
        {
            **it,
            "card": cards.get(it["card_uuid"] or ""),
            "typed": is_web_chat and not it["own"],
            "aside": it["uuid"] in asides,
            "turn_uuid": turns.get(it["uuid"]),
        }
        for it in page.items
    ]
    return Page(shown, page.next_cursor)


def turns_being_delivered(reader: Reader, session_id: str) -> list[str]:
    """The session's turns whose reply is in the outbox, and so not yet in the transcript."""
    queued = select(outbox.c.turn_id).where(outbox.c.queue == session_id, outbox.c.purpose == "reply")
    return [row.turn_id for row in reader.all(queued.order_by(outbox.c.id).limit(20)) if row.turn_id]
