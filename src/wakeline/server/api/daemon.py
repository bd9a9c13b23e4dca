"""The routes that a daemon calls with its agent's key."""

from typing import TypedDict

import msgspec

from wakeline.errors import BadRequest
from wakeline.pipeline.inbound.facts import shallow, stored_data
from wakeline.pipeline.providers.read_back import claim_with_context
from wakeline.pipeline.triggers.checks import claim_checks, finish_check
from wakeline.pipeline.turns.claim import AdvanceRequest
from wakeline.pipeline.turns.finish import finish_turn
from wakeline.pipeline.turns.leases import release_dead_daemon, renew
from wakeline.pipeline.turns.pending import pending_turns, pending_turns_with_workplaces, require_connection
from wakeline.server.api.auth import require_agent
from wakeline.server.api.direct import Call, DirectRoute
from wakeline.server.api.envelope import Empty
from wakeline.store.transaction import Tx
from wakeline.wire import json
from wakeline.wire.checks import CheckClaim, CheckReport, ClaimedChecks
from wakeline.wire.daemon import (
    Claimed,
    DeadConnection,
    DraftsReceived,
    DraftUpdates,
    Finished,
    Heartbeat,
    HeartbeatReply,
    Paused,
    PendingTurn,
    TurnAdvance,
)
from wakeline.workspace.identity.authenticator import turn_token
from wakeline.workspace.identity.callers import Caller
from wakeline.workspace.notifications.admins import notify_admins

_advance = msgspec.json.Decoder(TurnAdvance)
_drafts = msgspec.json.Decoder(DraftUpdates)
_heartbeat = msgspec.json.Decoder(Heartbeat)
_dead = msgspec.json.Decoder(DeadConnection)
_paused = msgspec.json.Decoder(Paused)
_check_claim = msgspec.json.Decoder(CheckClaim)
_check_report = msgspec.json.Decoder(CheckReport)


class PendingTurns(TypedDict):
    turns: list[PendingTurn]


async def list_pending_turns(call: Call[PendingTurns]) -> None:
    """The next due turn of each idle session that this connection may run, oldest first."""
    caller, query = require_agent(await call.caller()), call.query
    if not query.get("connectionUuid"):
        raise BadRequest("`connectionUuid` is required; the notification stream's `connection_registered` gives it")
    read = pending_turns_with_workplaces if query.get("withWorkplace") == "true" else pending_turns
    found = await call.services.store.read(read, caller.id, query["connectionUuid"], query.get("turnUuid"))
    await call.ok({"turns": found})


async def advance_turn(call: Call[Claimed | Finished]) -> None:
    """Claims a turn (`status` is `running`) or finishes it (`ended`, `interrupted`)."""
    caller, store = require_agent(await call.caller()), call.services.store
    request = json.decode(await call.body(store.settings.max_reply_bytes, "WAKELINE_MAX_REPLY_BYTES"), _advance)
    if request.status != "running":
        request.usage = request.usage and stored_data(shallow(request.usage))
        await call.ok(await finish_turn(store, AdvanceRequest(caller, request)))
        return
    claimed = await claim_with_context(call.services.adapters, AdvanceRequest(caller, request))
    claimed.turn_token = turn_token(call.services.vault, request.turn_uuid, request.admission_uuid)
    await call.ok(claimed)


async def send_drafts(call: Call[DraftsReceived]) -> None:
    """Gives the newest text of replies that are being written. It is shown, and never stored."""
    caller, services = require_agent(await call.caller()), call.services
    request = json.decode(await call.body(services.settings.max_reply_bytes, "WAKELINE_MAX_REPLY_BYTES"), _drafts)
    await call.ok(DraftsReceived(unwanted=await services.drafts.receive(caller, request.drafts)))


async def send_heartbeat(call: Call[HeartbeatReply]) -> None:
    """Renews the connection's leases, and names its turns that were stopped or lost."""
    caller = require_agent(await call.caller())
    request = json.decode(await call.body(), _heartbeat)
    await call.ok(await call.services.store.write(caller.workspace_id, renew, caller.id, request))


async def report_dead_connection(call: Call[Empty]) -> None:
    """Takes the leases and sessions from a daemon of this agent that has provably ended."""
    caller = require_agent(await call.caller())
    request = json.decode(await call.body(), _dead)
    await call.services.store.write(caller.workspace_id, release_dead_daemon, caller.id, request.connection_uuid)
    await call.ok({})


async def claim_due_checks(call: Call[ClaimedChecks]) -> None:
    """Takes the due runs of the checks that this daemon defines."""
    caller = require_agent(await call.caller())
    request = json.decode(await call.body(), _check_claim)
    runs = await call.services.store.write(caller.workspace_id, claim_checks, caller.id, request)
    await call.ok(ClaimedChecks(runs=runs))


async def report_check_result(call: Call[Empty]) -> None:
    """Gives a check's output, or why it failed. A turn is queued if the output has a new line."""
    caller = require_agent(await call.caller())
    request = json.decode(await call.body(), _check_report)
    await call.services.store.write(caller.workspace_id, finish_check, caller.id, request)
    await call.ok({})


async def report_paused(call: Call[Empty]) -> None:
    """Tells the admins that a daemon has stopped claiming turns."""
    caller = require_agent(await call.caller())
    await call.services.store.write(caller.workspace_id, _report_pause, caller, json.decode(await call.body(), _paused))
    await call.ok({})


def _report_pause(tx: Tx, agent: Caller, pause: Paused) -> None:
    require_connection(tx, agent.id, pause.connection_uuid)
    notify_admins(tx, "daemon_paused", entity_type="agent", entity_id=agent.id, title=agent.name, message=pause.reason)


routes = [
    DirectRoute(
        "GET", "/api/daemon/pending-turns", list_pending_turns, query=("connectionUuid", "turnUuid", "withWorkplace")
    ),
    DirectRoute("POST", "/api/daemon/turn-advance", advance_turn, TurnAdvance),
    DirectRoute("POST", "/api/daemon/drafts", send_drafts, DraftUpdates),
    DirectRoute("POST", "/api/daemon/connection-heartbeat", send_heartbeat, Heartbeat),
    DirectRoute("POST", "/api/daemon/dead-connection", report_dead_connection, DeadConnection),
    DirectRoute("POST", "/api/daemon/paused", report_paused, Paused),
    DirectRoute("POST", "/api/daemon/claim-checks", claim_due_checks, CheckClaim),
    DirectRoute("POST", "/api/daemon/check-result", report_check_result, CheckReport),
]
