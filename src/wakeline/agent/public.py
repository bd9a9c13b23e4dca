"""The public names of `wakeline.agent`, which that package imports on first use."""

from wakeline.agent.client import GatewayError
from wakeline.agent.daemon.settings import Settings
from wakeline.agent.events import Attachment, Author, Entry, Event, LocalFile
from wakeline.agent.handler_daemon import serve
from wakeline.agent.runner import RunnerUnavailable
from wakeline.agent.runners.handler import Handler
from wakeline.agent.tools import Callback, Schedule
from wakeline.agent.turn import Turn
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
