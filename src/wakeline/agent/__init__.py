"""Write an agent as a Python function.

    async def handle(turn: Turn) -> str | None:
        return f"You said: {turn.text}"

Run it with `wakeline daemon --handler module:handle`, or from your own program with `serve`.
"""

from wakeline.agent.serving import serve
from wakeline.client import GatewayError
from wakeline.daemon.events import Attachment, Author, Entry, Event, LocalFile
from wakeline.daemon.operations import Callback, Schedule
from wakeline.daemon.runner import RunnerUnavailable
from wakeline.daemon.runners.handler import Handler
from wakeline.daemon.settings import Settings
from wakeline.daemon.turn import Turn
from wakeline.wire.turn import ConversationEntry, Question

__all__ = [
    "Attachment",
    "Author",
    "Callback",
    "ConversationEntry",
    "Entry",
    "Event",
    "GatewayError",
    "Handler",
    "LocalFile",
    "Question",
    "RunnerUnavailable",
    "Schedule",
    "Settings",
    "Turn",
    "serve",
]
