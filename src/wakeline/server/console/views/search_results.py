"""Gives each hit of a search its heading and the page that shows it."""

from dataclasses import dataclass
from typing import Any

from sqlalchemy import select

from wakeline.common.clock import SECOND
from wakeline.common.ids import STAMPS_PER_MILLISECOND, first_id_at, stamp_of
from wakeline.pipeline.inbound.chat import WEB, chat_channel
from wakeline.server.console.rendering import url
from wakeline.server.console.views.places import place_of_comment, place_of_entry
from wakeline.store.schema.bindings import receipts
from wakeline.store.schema.board import projects
from wakeline.store.transaction import Reader
from wakeline.workspace.bindings.routing import Routing
from wakeline.workspace.board.records import find_item
from wakeline.workspace.identity.callers import Caller
from wakeline.workspace.mirror.records import binding_entries_of
from wakeline.workspace.mirror.views import channel_title, get_channel
from wakeline.workspace.search.finding import Hit


@dataclass(frozen=True)
class Target:
    kind: str
    href: str
    title: str = ""
    author: str | None = None


class Targets:
    """With `traced`, a message leads to what became of it, and not to its conversation."""

    def __init__(self, reader: Reader, caller: Caller, *, traced: bool) -> None:
        self._reader, self._caller, self._traced = reader, caller, traced
        self._routing = Routing(reader, caller.workspace_id)

    def of(self, hit: Hit) -> Target | None:
        """None if no page shows it, as while its project is being deleted."""
        row = hit.document.row
        match hit.document.source:
            case "entries":
                return self._message(row)
            case "projects":
                return Target("project", url("projects", row.id), row.name)
            case "items":
                return Target(row.kind, url(f"{row.kind}s", row.id), row.title) if self._has_project(row) else None
            case "comments":
                return self._comment(row)
            case "receipts":
                binding = self._routing.by_id.get(row.binding_id)
                return Target("event", url("trace", row.id), f"{binding.agent_uid}/{binding.name}" if binding else "")
            case "turns":
                return Target("turn", url("turns", row.id))
            case _:
                return Target("delivery", url("turns", row.turn_id) if row.turn_id else url("deliveries"))

    def _has_project(self, item: Any) -> bool:
        return self._reader.one(select(projects.c.id).where(projects.c.id == item.project_id)) is not None

    def _comment(self, comment: Any) -> Target | None:
        item = find_item(self._reader, comment.workspace_id, comment.target_type, comment.target_id)
        if item is None or not self._has_project(item):
            return None
        place = place_of_comment(self._reader, comment.workspace_id, item.id, comment.id)
        return Target("comment", url(f"{item.kind}s", item.id) + place, item.title)

    def _message(self, entry: Any) -> Target | None:
        channel, own_chat = (
            get_channel(self._reader, entry.workspace_id, entry.channel_id),
            chat_channel(self._caller.id),
        )
        chats = (it for it in self._routing.by_id.values() if it.name == WEB and it.channel_id(own_chat) == channel.id)
        chat = next(chats, None)
        title = chat.agent_uid if chat else channel_title(self._routing, channel)
        if self._traced:
            href = self._trace_of(entry)
        elif chat or self._caller.admin:
            page = url("chat", chat.agent_uid) if chat else url("channels", channel.id)
            href = page + place_of_entry(self._reader, channel.id, entry.id)
        else:
            href = url("entries", entry.id)
        return Target("message", href, title, entry.author_name or entry.author_id) if href else None

    def _trace_of(self, entry: Any) -> str | None:
        # A receipt is made in the same transaction as its entry, so their ids are close.
        made = stamp_of(entry.id) // STAMPS_PER_MILLISECOND
        close = (receipts.c.id > first_id_at(made - SECOND)) & (receipts.c.id < first_id_at(made + SECOND))
        its_own = (receipts.c.entry == entry.native_id) & (receipts.c.channel == entry.channel_native_id)
        found = select(receipts.c.id).where(receipts.c.workspace_id == entry.workspace_id, close, its_own)
        if receipt_id := self._reader.scalar(found.order_by(receipts.c.turn_id.is_(None), receipts.c.id).limit(1)):
            return url("trace", receipt_id)
        turn_ids = (it.turn_id for it in binding_entries_of(self._reader, [entry.id]).values() if it.turn_id)
        return next((url("turns", turn_id) for turn_id in turn_ids), None)
