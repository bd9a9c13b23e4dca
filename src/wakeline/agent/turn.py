"""The object that a handler is given for each turn."""

import asyncio
import secrets
from collections.abc import Awaitable, Callable, Coroutine
from functools import cached_property, partial
from pathlib import Path
from typing import Any, TypeVar

import msgspec

from wakeline.agent.client import Client
from wakeline.agent.events import Event, LocalFile
from wakeline.agent.tools import Operations
from wakeline.wire.daemon import Claimed

T = TypeVar("T")


class Turn(Operations):
    """One run of the agent: the events that woke it, and the tools that it can call."""

    def __init__(self, client: Client, claimed: Claimed, session_id: str) -> None:
        super().__init__(client)
        self.uuid = claimed.turn.uuid
        self.session_id = session_id
        """The same for every turn of one conversation."""
        self.digest_count = claimed.digest_count
        """How many events the turn sums up, if it is a digest. `events` then has only a sample of them."""
        self.attempt = claimed.turn.attempt
        """Counted from 1. A later attempt follows one that failed, perhaps halfway."""
        self.prompt = claimed.prompt
        """For a model that starts afresh: the recent conversation, then the events."""
        self.resume_prompt = claimed.resume_prompt or claimed.prompt
        """For a model that still has the conversation `backend_session_id`."""
        self.backend_session_id = claimed.turn.backend_session_id
        """The runner's own id for the conversation. If it is set, the session's next turn gets it back."""
        self.backend_cost_usd = claimed.turn.backend_cost_usd
        """What that conversation has cost so far. It is kept together with `backend_session_id`."""
        self.backend_revision = claimed.backend_revision
        """A copy of that conversation in memory is up to date only if it has this revision."""
        self.next_backend_revision = claimed.next_backend_revision
        """The conversation's revision once this turn has ended."""
        self.board_access = claimed.board_access
        """Whether this turn may change the board."""
        self.mode, self.model = claimed.mode, claimed.model
        """What an approver set for the session with `/mode` and `/model`, if anything."""
        self.diff_requested = asyncio.Event()
        """Set when someone sends `/diff` during this turn."""
        self.usage: dict[str, float] = {}
        """Recorded with the turn: `input_tokens`, `output_tokens`, `cost_usd`."""
        self.cap = claimed.cap
        """What this attempt may spend, as `tokens` and `usd`, or None. It is stopped once `usage` reaches either."""
        self.directory = Path()
        self.in_worktree = False
        """Whether `directory` is in a git worktree that only this session uses."""
        self.default_branch: str | None = None
        """In such a worktree, the ref of the repository's default branch."""
        self.files: list[LocalFile] = []
        self.stopped = False
        """The turn was stopped. A synchronous handler cannot be cancelled, so a long one should look at this."""
        self.steered = asyncio.Event()
        """Set when a `/steer` message, or another from the person being answered, waits for `take_steering`."""
        self.fetch_attachments: Callable[[list[Event]], Awaitable[str]] | None = None
        """Set by the daemon. It adds the events' attachments to `files`, and returns a note for the prompt."""
        self.transcribe: Callable[[list[dict[str, Any]]], Awaitable[bool]] | None = None
        """Set by the daemon. It transcribes the events' voice notes, and returns whether there were any."""
        self.files_folder: Path | None = None
        """Where those attachments go, if the runner cannot read the system's temporary folder."""
        self.cloud_events = claimed.events
        """`events` as the gateway sent them."""
        self.loop: asyncio.AbstractEventLoop | None = None
        """For a synchronous handler, the event loop that runs its operations."""

    def read_messages(self, claimed: Claimed) -> None:
        """For the daemon: takes the events and prompts of a repeated claim, before the runner starts."""
        self.prompt, self.resume_prompt = claimed.prompt, claimed.resume_prompt or claimed.prompt
        self.cloud_events = claimed.events

    @property
    def url(self) -> str:
        return self._client.url

    @property
    def token(self) -> str:
        """The turn token. It gives access to this session only, by REST and MCP, until the turn ends."""
        return self._client.token

    @cached_property
    def events(self) -> list[Event]:
        """Oldest first. Messages that came in a burst share one turn."""
        return msgspec.convert(self.cloud_events, list[Event])

    @property
    def text(self) -> str:
        """The text of the events, one event to a line."""
        return "\n".join(text for event in self.events if (text := event.text))

    async def take_steering(self) -> list[str]:
        """Takes the waiting `/steer` messages and follow-ups, with their files. This turn must then answer them."""
        self.steered.clear()
        take = partial(self._take_waiting_messages, secrets.token_hex(8), follow_ups=True)
        taken = await take()
        while self.transcribe and await self.transcribe(taken["events"]):
            taken = await take()  # The same key gives the same messages, now with their transcripts.
        prompts = list(taken["prompts"])
        if self.fetch_attachments:
            for index, event in enumerate(msgspec.convert(taken["events"], list[Event])):
                prompts[index] += await self.fetch_attachments([event])
        return prompts

    def wait(self, operation: Coroutine[Any, Any, T]) -> T:
        """Runs an operation from a synchronous handler: `turn.wait(turn.send("hello"))`."""
        if self.loop is None:
            operation.close()
            raise RuntimeError("turn.wait() is for synchronous handlers; in an async one, use await")
        return asyncio.run_coroutine_threadsafe(operation, self.loop).result()
