"""Who a write is made for. `Store.write` carries it from the request into the transaction, for the audit log."""

from contextvars import ContextVar
from typing import Literal

from msgspec import Struct

ActorType = Literal["user", "agent", "sender", "server"]
Via = Literal["api", "console", "cli", "mcp", "chat", "sso", "server"]


class Actor(Struct, frozen=True):
    type: ActorType
    id: str
    name: str
    via: Via
    credential_id: str | None = None


SERVER = Actor("server", "", "Wakeline", "server")
"""Background jobs, and commands that open the database themselves."""

current_actor: ContextVar[Actor] = ContextVar("current_actor", default=SERVER)
