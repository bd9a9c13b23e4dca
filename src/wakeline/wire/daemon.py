"""The protocol between the gateway and a daemon."""

from typing import Annotated, Any, Literal

from msgspec import Meta, Struct

from wakeline.wire.text import without_bom
from wakeline.wire.workplace import Workplace

Uuid = Annotated[str, Meta(min_length=1, max_length=128)]

ADDRESSED = "im.message.addressed"
MAY_INTERVENE = "im.message.may_intervene"
ENTRY_RECEIVED = "signal.entry.received"
ENTRY_REMOVED = "signal.entry.removed"
ACTION_INVOKED = "signal.action.invoked"
WEBHOOK_RECEIVED = "webhook.received"
CRON_FIRE = "cron.fire"
CHECK_BACK = "check_back_later.wakeup"
NOTIFICATION_RECEIVED = "notification.received"
DELEGATION_REQUESTED = "delegation.requested"
DELEGATION_FINISHED = "delegation.finished"

_COST_MARK = " $"

TOOLS_PREVIEW_HEADER = "wakeline-tools-preview"
"""With an agent's key, MCP lists a turn's tools and runs none. The value is `turn`, or `board` for board access."""

OVER_CAP = "over_cap"
"""The `interruptedReason` of a turn that has spent its `cap`."""

NO_REPLY = "NO_REPLY"
PENDING_TURNS_PAGE = 100
"""The page size of pending turns. A full page means that there may be more."""
PEOPLE_LANE = "people"
OTHER_LANE = "other"
"""The lane of machines' turns in sessions without a binding. Any other machine's lane is its binding's uuid."""
MAX_OVERTAKES = 4
"""After this many people's turns in a row, a machine's turn that has waited behind them may start."""
DRAFT_INTERVAL_S = 0.1
"""The shortest pause between one daemon's requests with drafts."""
MAX_DRAFT_UPDATES = 200
MAX_DRAFT_LENGTH = 32_000
"""A draft shows only this many characters of the reply."""


def is_silent(reply: str) -> bool:
    """Whether nothing is to be sent: the reply is empty, or its last line is `NO_REPLY` alone."""
    lines = without_bom(reply).strip().splitlines()
    if not lines:
        return True
    last = lines[-1].strip()
    # Models decorate the word, as in `**NO_REPLY**` or `no_reply.`
    return len(last) < 20 and last.strip('`*_."').upper() == NO_REPLY


def pack_cost(backend_session_id: str, cost_usd: float) -> str:
    """The form in which daemons of the first release send and expect a conversation's cost."""
    return f"{backend_session_id}{_COST_MARK}{cost_usd}"


def unpack_cost(backend_session_id: str) -> tuple[str, float]:
    """Undoes `pack_cost`. Only for a coding agent's id: any other runner's is opaque."""
    conversation_id, _, cost = backend_session_id.partition(_COST_MARK)
    try:
        return conversation_id, float(cost)
    except ValueError:
        return conversation_id, 0


class Camel(Struct, rename="camel", kw_only=True):
    pass


class ConnectionRegistered(Camel, tag_field="type", tag="connection_registered"):
    connection_uuid: str
    connected_at: str
    lease_seconds: float = 90
    agent_uuid: str | None = None


class Control(Camel, tag_field="type", tag="control", omit_defaults=True):
    """`command` is `deliver_turn`, `interrupt`, `steer`, `follow_up`, `diff` or `sweep`. A daemon ignores any other."""

    command: str
    target_connection_uuid: str
    turn_uuid: str
    session_id: str | None = None
    attempt: int | None = None
    cwd: str | None = None
    lane: str | None = None


class PendingTurn(Camel):
    turn_uuid: str
    session_uuid: str
    session_id: str
    seq: int
    attempt: int
    """The attempt that a claim would start, counted from 1."""
    trigger: str
    created_at: str
    wake_context: dict[str, Any] | None = None
    operation_payload: dict[str, Any] | None = None
    cwd: str | None = None
    """The name of the directory that `/cwd` chose for the session."""
    lane: str | None = None
    """`people`, or the name of a machine's lane. People's turns go first, and the other lanes share the rest."""
    workplace: Workplace | None = None
    """Given if the request has `withWorkplace=true`."""


class Reply(Camel):
    text: str


class TurnAdvance(Camel, omit_defaults=True):
    """A claim (`running`) or a finish."""

    connection_uuid: Uuid
    session_id: Uuid
    turn_uuid: Uuid
    admission_uuid: Uuid
    status: Literal["running", "ended", "interrupted"]
    turn_uuids: list[Uuid] | None = None
    reply: Reply | None = None
    interrupted_reason: str | None = None
    detail: str | None = None
    """Why it was interrupted, in words for an admin. It is never sent to a conversation."""
    backend_session_id: str | None = None
    backend_cost_usd: float | None = None
    """What the conversation `backendSessionId` has cost so far. The next claim returns it."""
    reads_backend_cost: bool = False
    """The daemon reads `backendCostUsd`. For one that does not, a stored cost is appended to `backendSessionId`."""
    usage: dict[str, Any] | None = None
    orders_lanes: bool = False
    """The daemon puts people's turns first. If it does not, the gateway refuses claims that are out of order."""


class TurnState(Camel):
    uuid: str
    status: str
    attempt: int
    backend_session_id: str | None = None
    backend_cost_usd: float | None = None
    cwd: str | None = None


class Cap(Camel, omit_defaults=True):
    """What an attempt may spend. `tokens` counts input and output together."""

    tokens: int | None = None
    usd: float | None = None

    def is_reached(self, tokens: float = 0, usd: float = 0) -> bool:
        return (self.tokens is not None and tokens >= self.tokens) or (self.usd is not None and usd >= self.usd)


class Claimed(Camel):
    turn: TurnState
    events: list[dict[str, Any]]
    """CloudEvents 1.0, oldest first.

    For an entry, `data` is `{channel: {id, kind, name}, entry: {uuid, id, thread_id, text, event, data,
    author: {id, name, bot, trusted}, attachments: [{name, content_type, size, path}]}}`.
    An attachment's `path` is fetched from the gateway with the turn token.
    """
    prompt: str
    """A self-contained prompt: the recent conversation, then the events."""
    turn_token: str
    resume_prompt: str | None = None
    """For a backend that resumes `backendSessionId`: the prompt without what that conversation already holds."""
    workplace: Workplace = Workplace()
    drafts: bool = False
    """Whether the gateway wants the reply's text while it is written."""
    backend_revision: str | None = None
    """Changes whenever a turn continues the conversation `backendSessionId`, on any daemon."""
    next_backend_revision: str | None = None
    """What `backendRevision` becomes if this attempt's finish names a conversation."""
    board_access: bool = False
    """The turn token may change the board."""
    mode: str | None = None
    """What `/mode` set for the session: `ask`, `edits` or `plan`."""
    model: str | None = None
    """What `/model` set for the session: a name, or `default` once it has been reset."""
    probe: bool = False
    """The agent is paused, and this attempt tests whether it works again."""
    digest_count: int | None = None
    """How many events the turn sums up, if it is a digest. `events` then has the first, the latest and some between."""
    cap: Cap | None = None
    """Once its usage reaches this, the daemon stops the attempt, with the reason `over_cap`."""


class Finished(Camel):
    turn: TurnState


class DraftUpdate(Camel):
    turn_uuid: Uuid
    admission_uuid: Uuid
    sequence: int
    """Rises with each update of one admission. An update that arrives after a higher one is ignored."""
    text: str
    """The whole reply so far. Empty text withdraws the draft."""


class DraftUpdates(Camel):
    drafts: Annotated[list[DraftUpdate], Meta(max_length=MAX_DRAFT_UPDATES)]


class DraftsReceived(Camel):
    unwanted: list[str]
    """The admissions that need send no more drafts."""


class Heartbeat(Camel, omit_defaults=True):
    connection_uuid: Uuid
    connected_at: str
    admission_uuids: list[Uuid] | None = None
    paused: Annotated[str, Meta(max_length=2000)] | None = None
    """Why the daemon is claiming nothing, in words for an admin."""
    people_only: bool = False
    """Machines have used their share of the daemon's hourly limit, so it claims only people's turns."""


class HeartbeatReply(Camel):
    acknowledged: bool
    stop: list[str]


class DeadConnection(Camel):
    """Names a daemon of the same agent that has provably ended, with all of its turns' processes."""

    connection_uuid: Uuid


class Paused(Camel):
    """Tells the admins that a daemon has stopped claiming, and why."""

    connection_uuid: Uuid
    reason: Annotated[str, Meta(min_length=1, max_length=2000)]
