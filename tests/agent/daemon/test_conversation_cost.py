"""A conversation's cost reaches the next turn, whichever release of the daemon ran the last one."""

import pytest

from tests.support.api import direct_message
from wakeline.agent.runners.coding_turn import CodingTurn
from wakeline.testing.turn import FakeTurn

SEPARATE = {"backendSessionId": "abc", "backendCostUsd": 0.25}
PACKED = {"backendSessionId": "abc $0.25", "backendCostUsd": None}


@pytest.mark.parametrize(
    ("finished_with", "claim", "claimed_with"),
    [
        (SEPARATE, {"readsBackendCost": True}, SEPARATE),
        (SEPARATE, {}, PACKED),
        (PACKED, {}, PACKED),
        (PACKED, {"readsBackendCost": True}, PACKED),
    ],
)
async def test_the_gateway_returns_the_cost_in_a_form_that_the_daemon_reads(
    admin, worker, finished_with, claim, claimed_with
):
    await admin.signal(direct_message("one"))
    await worker.finish(await worker.claim(), backendSessionId="abc", backendCostUsd=0.125)
    await admin.signal(direct_message("two"))
    await worker.finish(await worker.claim(), **finished_with)
    await admin.signal(direct_message("three"))
    turn = (await worker.claim(**claim))["turn"]
    assert {name: turn[name] for name in claimed_with} == claimed_with


@pytest.mark.parametrize("claimed", [SEPARATE, PACKED])
async def test_a_coding_runner_resumes_from_either_form(claimed):
    turn = FakeTurn("Go on")
    turn.backend_session_id, turn.backend_cost_usd = claimed.values()
    coding_turn = CodingTurn(turn, permissions=None)
    coding_turn.set_conversation(coding_turn.resume())
    coding_turn.set_conversation_cost(1.0)
    assert (turn.backend_session_id, turn.backend_cost_usd, turn.usage) == ("abc", 1.0, {"cost_usd": 0.75})
