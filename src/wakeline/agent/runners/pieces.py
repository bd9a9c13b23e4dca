"""Collects a reply that arrives in pieces."""

import io

from wakeline.agent.runner import TurnFailed
from wakeline.agent.turn import Turn
from wakeline.wire.daemon import MAX_DRAFT_LENGTH

_MAX_REPLY_MIB = 16


class ReplyPieces:
    """Joins the pieces in linear time, and shows their beginning as the turn's draft."""

    def __init__(self, turn: Turn, *, shown: bool = True) -> None:
        self._turn = turn
        self._shown = shown
        self._whole = io.StringIO()
        self._bytes = 0
        self._beginning = ""

    @property
    def text(self) -> str:
        return self._whole.getvalue()

    def add(self, piece: str) -> None:
        self._whole.write(piece)
        self._bytes += len(piece.encode(errors="replace"))
        if self._bytes > _MAX_REPLY_MIB << 20:
            raise TurnFailed(f"The reply grew to more than {_MAX_REPLY_MIB} MiB")
        if piece and (room := MAX_DRAFT_LENGTH - len(self._beginning)):
            self._beginning += piece[:room]
            if self._shown:
                self.show()

    def show(self) -> None:
        """Shows the text so far, and from now on every piece."""
        self._shown = True
        if self._beginning:
            self._turn.draft(self._beginning)
