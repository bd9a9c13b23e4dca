"""The row types of sessions and turns, and the `Wake` from which a turn is made."""

from typing import Any, Literal, NotRequired, TypedDict

from msgspec import Struct, convert

from wakeline.common.ids import derived_id

TurnStatus = Literal["pending", "running", "ended", "interrupted", "merged", "cancelled", "dead"]
Cause = Literal["person", "bot", "system"]


class Place(Struct, kw_only=True):
    """Identifies a session: a conversation of a binding, or a subject such as a task."""

    id: str
    agent_id: str
    binding_id: str | None = None
    channel_id: str | None = None
    thread_id: str | None = None
    subject_type: str | None = None
    subject_id: str | None = None
    deliver_to: dict[str, str] | None = None
    """`{binding, channel_id}`. It overrides the binding's own `deliver_to`."""

    @classmethod
    def conversation(cls, agent_id: str, binding_id: str, channel_id: str, thread_id: str | None) -> "Place":
        session_id = derived_id(binding_id, channel_id, thread_id or "")
        return cls(id=session_id, agent_id=agent_id, binding_id=binding_id, channel_id=channel_id, thread_id=thread_id)

    @classmethod
    def subject(cls, agent_id: str, subject_type: str, subject_id: str) -> "Place":
        session_id = derived_id(agent_id, subject_type, subject_id)
        return cls(id=session_id, agent_id=agent_id, subject_type=subject_type, subject_id=subject_id)


class Session(Struct, gc=False):
    id: str
    workspace_id: str
    agent_id: str
    binding_id: str | None
    channel_id: str | None
    thread_id: str | None
    subject_type: str | None
    subject_id: str | None
    deliver_to: dict[str, str] | None
    last_seq: int = 0
    pending: int = 0
    running_turn_id: str | None = None
    next_turn_id: str | None = None
    due_at: int | None = None
    announce_at: int | None = None
    settle_until: int = 0
    quiet_until: int = 0
    connection_id: str | None = None
    backend_session_id: str | None = None
    backend_cost_usd: float | None = None
    """What the backend's conversation has cost so far."""
    timezone: str | None = None
    """The zone of the sender or schedule that was last answered, if it is known."""
    cwd: str | None = None
    controls: dict[str, Any] | None = None
    """A stored `Controls`."""
    context_from: str | None = None
    """Prompts leave out entries up to this id: `/new` sets it."""
    seen_through: str | None = None
    """Entries up to this id may have been in a prompt."""
    backend_through: str | None = None
    """Entries up to this id are in the backend's own conversation."""
    bot_streak: int = 0
    bot_woke_at: int = 0
    waiting_since: int | None = None
    told: str | None = None
    """The reason given in the last waiting notice, or "expired", so that the notice is not repeated."""
    notice_id: str | None = None
    """The outbox row of the waiting notice that is on show."""
    notice_ends_at: int | None = None
    """When that notice became outdated. A job then removes it."""
    active_at: int = 0
    people_waiting: int = 0
    """How many of the pending turns are people's."""
    lane: str | None = None
    """The lane in which the next turn waits for a slot."""
    pace: Any = None
    """How busy the session's machine sources have been. Read it with `digests.pace_of`."""

    def keeps_context_of(self, running: "Turn") -> bool:
        """False if `/new` or `/cwd` came during the running turn, or if that turn was queued before a `/new`."""
        return (self.backend_through or "") < (self.seen_through or "") and running.id > (self.context_from or "")

    def place(self) -> Place:
        return convert(self, Place, from_attributes=True)


class Wake(Struct, kw_only=True, omit_defaults=True):
    """A request to queue a turn."""

    type: str
    cause: Cause = "system"
    """Consecutive turns caused by bots are limited. A turn caused by a person resets the count."""
    entry_id: str | None = None
    """The mirrored entry whose text is read at claim."""
    thread_id: str | None = None
    reply_to_id: str | None = None
    data: dict[str, Any] | None = None
    """The event's data, for a turn without an entry."""
    settle_ms: int = 0
    burst_ms: int = 0
    """For how long the sender's next message counts as another part of this one."""
    hold_ms: int = 0
    """For how long a reply is held back, in case another part is on its way."""
    sender_id: str | None = None
    """The provider's id of the person who addressed the agent in a chat."""
    max_age_ms: int | None = None
    awaited: bool = False
    """Whether a person waits for the reply, and so is told if no daemon is online."""
    first: bool = False
    """Whether the turn goes to the front of its session's queue."""
    source: str | None = None
    """The `source_event_id` of the fact behind the turn. It appears in log lines up to the reply."""
    variant: int | None = None
    """Set if the event is paced, and so may be gathered into a digest. Events that are alike have the same value."""


class Attempt(TypedDict):
    """One finished try at a turn."""

    number: int
    connection_id: str | None
    admission_id: str | None
    started_at: int | None
    ended_at: int
    outcome: str
    detail: str | None
    usage: dict[str, Any] | None
    counted: NotRequired[bool]
    """Whether this failure has been counted towards pausing the agent."""
    reported: NotRequired[bool]
    """Whether the turn died of this failure and its conversation has been told."""
    payer: NotRequired["Payer"]
    """Kept while the daemon may yet report the usage of an attempt that the gateway ended."""
    carried_on: NotRequired[bool]
    """Whether the turn went back to its queue, to be tried again."""


class Payer(TypedDict, total=False):
    """Who is charged for a turn, besides its agent."""

    machine: bool
    agent_id: str
    """For delegated work: the agent that was first asked, whose binding, channel and sender these are."""
    binding_id: str
    channel_id: str
    channel_name: str
    sender_id: str
    sender_name: str


class Turn(Struct, gc=False):
    id: str
    workspace_id: str
    agent_id: str
    session_id: str
    seq: int
    type: str
    entry_id: str | None
    thread_id: str | None
    reply_to_id: str | None
    data: dict[str, Any] | None
    settle_ms: int
    ambient: bool
    created_at: int
    status: TurnStatus
    position: int | None
    not_before: int
    expires_at: int | None
    last_attempt: int
    attempt: int = 1
    """The attempt that is running, or that a claim would start."""
    merged_into: str | None = None
    connection_id: str | None = None
    admission_id: str | None = None
    lease_until: int | None = None
    started_at: int | None = None
    stopping: bool = False
    finished_at: int | None = None
    needs_cleanup: bool = False
    """The running attempt has shown progress or waits for an answer. Ending any other attempt skips the cleanup."""
    reason: str | None = None
    """Why the turn has its status, for people to read."""
    attempts: list[Attempt] | None = None
    source: str | None = None
    sender_id: str | None = None
    """The person who is being answered. Once the turn runs, this and the next two are those of its newest message."""
    burst_until: int | None = None
    hold_until: int | None = None
    superseded: bool = False
    """The attempt is stopping because more of its message has arrived, so the turn will run again."""
    payer: Payer | None = None
    """Set while the turn runs or waits for a budget."""
    over_budget_until: int | None = None
    """Set while the turn waits for a budget, and so is `over_budget_as`."""
    over_budget_as: Literal["person", "machine"] | None = None
    cause: Cause = "system"
    digest: Any = None
    """Set if the turn is a digest. Read it with `digests.tally_of`."""
    gathered: bool = False
    """The turn was merged into a digest as it arrived."""

    @property
    def by_person(self) -> bool:
        """Whether a person asked for the turn. Every other turn is a machine's, an ambient one too."""
        return self.cause == "person" and not self.ambient
