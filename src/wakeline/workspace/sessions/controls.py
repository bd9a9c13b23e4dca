"""What approvers have set for a session: its mode, its model and its grants."""

from typing import Any

import msgspec

from wakeline.wire.approvals import EDITS, Mode, covers
from wakeline.workspace.sessions.queues import Queues
from wakeline.workspace.sessions.records import Session

MAX_GRANTS = 50


class Grant(msgspec.Struct):
    rule: str
    by: str
    """The approver's name."""


class Controls(msgspec.Struct, omit_defaults=True):
    mode: Mode | None = None
    """None until someone sets it, which works as `ask`."""
    mode_by: str = ""
    model: str | None = None
    grants: list[Grant] = []
    board_access: bool = False
    """For delegated work: the turn that asked for it may change the board."""

    @classmethod
    def of(cls, session: Session) -> "Controls":
        return msgspec.convert(session.controls, cls) if session.controls else cls()

    def store(self, queues: Queues, session: Session) -> None:
        stored: dict[str, Any] = msgspec.to_builtins(self)
        session.controls = stored or None
        queues.touch(session)

    def grant(self, rules: list[str], by: str) -> None:
        """Past the limit, the oldest grants lapse."""
        kept = [it for it in self.grants if it.rule not in rules]
        self.grants = [*kept, *(Grant(rule, by) for rule in rules)][-MAX_GRANTS:]

    def for_another_directory(self) -> "Controls":
        """Anyone may change the directory, so what was allowed in the old one lapses."""
        return msgspec.structs.replace(self, grants=[], mode="ask" if self.mode == "edits" else self.mode)

    def covering(self, needs: list[str]) -> list[Grant]:
        """The grants that together allow all of `needs`, or none. While the agent plans, no grant applies."""
        held = [Grant(EDITS, self.mode_by), *self.grants] if self.mode == "edits" else self.grants
        found = [next((it for it in held if covers(it.rule, need)), None) for need in needs]
        return [] if self.mode == "plan" or None in found else list({it.rule: it for it in found if it}.values())
