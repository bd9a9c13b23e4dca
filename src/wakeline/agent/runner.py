"""The interface between the daemon and whatever does the agent's work."""

from abc import ABC, abstractmethod
from contextlib import AbstractAsyncContextManager, nullcontext
from pathlib import Path

from wakeline.agent.client import Client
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
    works_on_code = False
    """Whether it would work on the wrong code in a clone of another repository."""
    keeps_spare = False
    """Whether it prepares for the next new session."""
    login_command: tuple[str, ...] = ()
    """What `wakeline login` runs, for a runner whose program has an account."""

    def running(self, gateway: Client, next_directory: Path | None) -> AbstractAsyncContextManager[None]:
        """Holds what outlasts a turn. `next_directory` is where a new session works, if that is known in advance."""
        return nullcontext()

    async def keep_ready(self) -> None:  # noqa: B027
        """Prepares for turns. It starts once the daemon has connected, and is cancelled when the daemon stops."""

    def expect_session(self, directory: Path) -> None:  # noqa: B027
        """Says that the next new session will probably work in this worktree."""

    @abstractmethod
    async def run(self, turn: Turn) -> str | None:
        """Returns the reply. If cancelled, it stops everything that it started before it raises."""


def reply_text(output: str | None) -> str | None:
    """What is sent for a runner's output. The first line keeps its indentation, which Markdown gives a meaning."""
    text = without_bom(output or "").rstrip().lstrip("\r\n")
    return None if is_silent(text) else text
