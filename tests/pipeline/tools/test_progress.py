import re

import pytest

from tests.support.api import message
from tests.support.turns import said, shown
from tests.support.waiting import until


async def own(admin):
    return [(entry["id"], entry["text"]) for entry in await shown(admin) if entry["own"]]


async def becomes(admin, *texts):
    async def reached():
        return tuple(text for _, text in await own(admin)) == texts

    await until(reached)


async def test_one_message_is_edited_in_place_throttled_and_removed_at_the_end(admin, turn, travel):
    await travel(0)
    await turn.post("progress", {"text": "step 0"})
    await becomes(admin, "step 0")
    [(first_id, _)] = await own(admin)
    for number in range(1, 10):
        await turn.post("progress", {"text": f"step {number}"})
    assert len((await admin.turn(turn.uuid))["outbox"]) == 1
    await travel(3)
    await becomes(admin, "step 9")
    assert await own(admin) == [(first_id, "step 9")]
    assert "step" not in str(await turn.get("conversation"))
    await turn.finish("Done")
    await becomes(admin, "Done")


@pytest.mark.parametrize("status", ["ended", "interrupted"])
async def test_none_is_left_by_an_attempt_that_ends_at_once(admin, turn, status):
    await turn.post("progress", {"text": "Thinking"})
    await turn.finish(status=status, interruptedReason="user")

    async def settled():
        rows = (await admin.turn(turn.uuid))["outbox"]
        return [(row["operation"], row["status"]) for row in rows] in ([], [("post", "sent"), ("delete", "sent")])

    await until(settled)
    assert await own(admin) == []


@pytest.mark.settings(ambient_quiet_s=0.01)
async def test_an_ambient_turn_shows_none(admin, begin):
    await admin.bind(group_message_policy="may_intervene")
    turn = await begin(message(addressed=False))
    await turn.post("progress", {"text": "Thinking"})
    await turn.finish("A word")
    assert await said(admin, 1) == ["A word"]


async def test_the_time_so_far_keeps_running_beside_the_plan_while_the_agent_is_silent(admin, turn, travel):
    await travel(0)
    steps = [{"text": "Ask @here", "status": "completed"}, {"text": "Fix\n*it*"}]
    await turn.post("progress", {"text": "Telling <@U1>", "steps": steps})
    expected = "Telling <@\u200bU1>\n\n- ✓ Ask @\u200bhere\n- ○ Fix \\*it\\*"
    await becomes(admin, expected)
    await travel(10)

    async def shows_the_time():
        [(_, text)] = await own(admin)
        return re.fullmatch(re.escape(expected) + r"\n\n1\d s so far", text)

    await until(shows_the_time)
    await turn.finish("Done")
    await becomes(admin, "Done")
