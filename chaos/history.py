"""What senders, agents, the provider and stream readers saw. Nothing here comes from Wakeline's database."""

import re
from typing import NamedTuple

from msgspec import Struct

STRANGER = "stranger"
"""The conversation in the name of a message that must wake nobody."""

TEAM = "team"
"""The workspace of `chaos/team.py`."""

_NAME = re.compile(r"msg\.([a-z]+)\.([a-z]+\d*)\.(\d+)")
_RUN = re.compile(r"run\.([0-9a-f]+)")
_DRAFT = re.compile(r"draft\.([0-9a-f]+)")


class Name(NamedTuple):
    """A message's whole text, so that it can be recognised wherever it turns up."""

    workspace: str
    conversation: str
    number: int

    def __str__(self) -> str:
        return f"msg.{self.workspace}.{self.conversation}.{self.number}"


def names_in(text: str) -> list[Name]:
    return [Name(workspace, conversation, int(number)) for workspace, conversation, number in _NAME.findall(text)]


def reply_of(run_id: str) -> str:
    return f"run.{run_id}"


def run_in(text: str) -> str | None:
    """None for a notice of Wakeline's own."""
    found = _RUN.search(text)
    return found and found[1]


def draft_of(run_id: str, words: int) -> str:
    """It is long from the start, since a short draft waits for longer than most runs last."""
    return f"draft.{run_id}" + " word" * (50 + words)


def is_draft(text: str) -> bool:
    return bool(_DRAFT.match(text))


class Message(Struct):
    name: Name
    acknowledged: bool = False
    deliveries: int = 0


class Run(Struct):
    """One call of the agent. Times are those of the machine's monotonic clock."""

    id: str
    workspace: str
    """That of the daemon's key."""
    turn: str
    attempt: int
    messages: list[Name]
    in_prompt: list[tuple[str, str]]
    """The workspace and conversation of every message that the prompt quoted."""
    started: float
    ended: float | None = None


class Post(Struct):
    """A reply that the provider took, whether or not it then said so."""

    workspace: str
    conversation: str
    text: str
    key: str | None
    """The idempotency key, where the provider has such a thing."""


class Preview(Struct):
    """A message that began as a draft."""

    id: int
    workspace: str
    conversation: str
    posted: float
    texts: list[str]
    """Every text that it has had, in order."""
    id_told: bool = False
    """The provider answered the post, with the message's id."""
    id_used: bool = False
    """A later call named that id, so the gateway had it."""
    deleted: bool = False


class Change(Struct):
    """An event published by an application."""

    workspace: str
    name: str
    burst: int
    """Those of one burst are sent at once, after the burst before has been answered."""
    acknowledged: bool = False


class Frame(Struct, array_like=True):
    id: int
    name: str | None
    """None for a reset."""


class Reading(Struct):
    """All that one reader got from the start of the log, over any number of connections."""

    workspace: str
    frames: list[Frame] = []
    connections: int = 0


class Visit(Struct):
    """Work that an agent of the team finished. Its time is the wall clock's, as a budget's day is."""

    step: str
    turn: str
    messages: list[Name]
    at: float
    known: list[Name] = []
    """The latest messages that a program had of its conversation."""


class Limit(Struct):
    """A number of turns a day that an admin asked for."""

    at: float
    turns: int


class History(Struct):
    messages: list[Message] = []
    runs: list[Run] = []
    posts: list[Post] = []
    """In order of arrival."""
    previews: list[Preview] = []
    refused: set[str] = set()
    """The runs whose reply the provider refused for good."""
    failed: set[str] = set()
    """The runs whose reply an admin is shown as failed."""
    changes: list[Change] = []
    readings: list[Reading] = []
    replays: list[Reading] = []
    """Each workspace's log, read once more after the last fault."""
    team_messages: list[Message] = []
    visits: list[Visit] = []
    limits: list[Limit] = []
    faults: list[str] = []
    server_faults: list[tuple[float, float]] = []
    """When each fault of a server began and ended."""
    surprises: list[str] = []
    """What no promise covers but should not happen: a crash, a traceback, a 500, work that never ends."""
