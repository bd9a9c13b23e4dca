"""The daemon's requests to the gateway, and how each is retried."""

from collections.abc import Awaitable
from functools import partial
from typing import Any

import aiohttp
import msgspec

from wakeline.agent.client import Client, GatewayError
from wakeline.agent.retries import until_answered
from wakeline.wire.checks import CheckClaim, CheckReport, CheckRun, ClaimedChecks
from wakeline.wire.daemon import (
    Claimed,
    DeadConnection,
    DraftsReceived,
    DraftUpdate,
    DraftUpdates,
    Heartbeat,
    HeartbeatReply,
    Paused,
    PendingTurn,
    TurnAdvance,
)

# These requests are answered in milliseconds and are safe to repeat, so a long silence means a dead connection.
_TIMEOUT = aiohttp.ClientTimeout(total=None, sock_connect=10, sock_read=15)
_DRAFTS_TIMEOUT = aiohttp.ClientTimeout(total=5)


async def pending_turns(
    client: Client, connection_uuid: str, turn_uuid: str | None = None, *, with_workplaces: bool = False
) -> list[PendingTurn]:
    params = {"connectionUuid": connection_uuid, "turnUuid": turn_uuid}
    params["withWorkplace"] = "true" if with_workplaces else None
    data = await client.request("GET", "/api/daemon/pending-turns", params=params, timeout=_TIMEOUT)
    return msgspec.convert(data["turns"], list[PendingTurn])


async def claim(client: Client, advance: TurnAdvance) -> Claimed:
    return msgspec.convert(await _post(client, "turn-advance", advance), Claimed)


async def finish(client: Client, advance: TurnAdvance) -> None:
    await _post(client, "turn-advance", advance)


async def claim_checks(client: Client, claim: CheckClaim) -> list[CheckRun]:
    return msgspec.convert(await _post(client, "claim-checks", claim), ClaimedChecks).runs


async def report_check(client: Client, report: CheckReport) -> None:
    await _post(client, "check-result", report)


async def report_pause(client: Client, paused: Paused) -> None:
    await _post(client, "paused", paused)


async def report_death(client: Client, dead: DeadConnection) -> None:
    await _post(client, "dead-connection", dead)


async def heartbeat(client: Client, beat: Heartbeat, timeout_s: float) -> HeartbeatReply:
    timeout = aiohttp.ClientTimeout(total=timeout_s)
    data = await client.request("POST", "/api/daemon/connection-heartbeat", json=beat, timeout=timeout)
    return msgspec.convert(data, HeartbeatReply)


async def send_drafts(client: Client, updates: list[DraftUpdate]) -> list[str]:
    """Tries once. Returns the admissions whose drafts the gateway does not want."""
    body = DraftUpdates(drafts=updates)
    data = await client.request("POST", "/api/daemon/drafts", json=body, timeout=_DRAFTS_TIMEOUT)
    try:
        return msgspec.convert(data, DraftsReceived).unwanted
    except msgspec.ValidationError as error:
        raise GatewayError(502, "NOT_A_GATEWAY", str(error)) from None


def _post(client: Client, route: str, body: msgspec.Struct) -> Awaitable[Any]:
    return until_answered(route, partial(client.request, "POST", f"/api/daemon/{route}", json=body, timeout=_TIMEOUT))
