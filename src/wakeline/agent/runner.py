"""The interface between the daemon and whatever does the agent's work."""

from abc import ABC, abstractmethod

from wakeline.agent.turn import Turn
from wakeline.wire.daemon import is_silent
from wakeline.wire.text import without_bom


class TurnFailed(Exception):
    """This attempt failed. The message is for the admins."""


class RunnerUnavailable(Exception):
    """No turn can succeed for now, as when a quota is spent. The turn goes back without spending an attempt."""

    def __init__(self, reason: str, *, retry_in_s: float | None = None) -> None:
        super().__init__(reason)
        self.retry_in_s = retry_in_s


class Runner(ABC):
    """A constructor raises `BadRequest` if the runner could never work."""

    turns_per_hour = 0
    """The default hourly limit on turns. 0 means no limit."""
    needs_directory_alone = False

    @abstractmethod
    async def run(self, turn: Turn) -> str | None:
        """Returns the reply. If cancelled, it stops everything that it started before it raises."""


def reply_text(output: str | None) -> str | None:
    """What is sent for a runner's output. The first line keeps its indentation, which Markdown gives a meaning."""
    text = without_bom(output or "").rstrip().lstrip("\r\n")
    return None if is_silent(text) else text
