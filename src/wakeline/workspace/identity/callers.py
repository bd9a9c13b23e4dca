"""The authenticated party of a request."""

from typing import Any, Literal

from msgspec import Struct

from wakeline.errors import Forbidden
from wakeline.store.actors import Actor, Via

PartyType = Literal["user", "agent"]


class TurnScope(Struct, frozen=True):
    """What a turn token gives access to."""

    turn_id: str
    admission_id: str
    session_id: str
    board_access: bool
    subject_id: str | None = None


DELEGATION = "delegation"
"""The subject of a session in which an agent does work that another has handed to it."""


def is_board_subject(subject_type: str | None) -> bool:
    return subject_type not in (None, "schedule", DELEGATION)


def has_board_access(subject_type: str | None, controls: dict[str, Any] | None, binding_allows: bool) -> bool:
    """A session about an item on the board may change the board. Any other needs its binding or asker to allow it."""
    return is_board_subject(subject_type) or binding_allows or bool(controls and controls.get("board_access"))


class Caller(Struct, frozen=True, kw_only=True):
    workspace_id: str
    type: PartyType
    id: str
    name: str
    admin: bool = False
    credential_id: str | None = None
    expires_at: int | None = None
    turn: TurnScope | None = None

    def acting(self, via: Via) -> Actor:
        return Actor(self.type, self.id, self.name, via, self.credential_id)

    def require_admin(self) -> None:
        if not self.admin:
            raise Forbidden("This needs an admin's key or session")
