"""Costly CEL delays nobody else, loses no fact, and is evaluated by the rules at the time of the commit."""

import asyncio
import subprocess
import sys

import pytest

from tests.support.api import direct_message, message
from wakeline.common.expressions.lanes import Lane
from wakeline.common.expressions.program import EvaluationError, OverBudget, Program
from wakeline.workspace.bindings.filters import Filter

pytestmark = pytest.mark.sqlite_only

BINDINGS = "/api/v1/agents/agent/signal-bindings"
HOOK = {"auth": "bearer", "secret": "made-up-secret"}
ALERT = {
    "status": "firing",
    "labels": {"alertname": "DiskFull", "severity": "critical", "instance": "host-1"},
    "annotations": {"summary": "Disk is full"},
    "startsAt": "2027-01-02T10:00:00Z",
}
ENDLESS = "{0}.all(x, {0}.all(y, {0}.all(z, x + y + z >= 0)))"
NUMBERS = list(range(3000))
REGEX = Program("a.matches('^y')", ["a"])


async def knock(admin, binding, body):
    return (await admin.with_key(HOOK["secret"]).call("POST", binding["webhook_urls"]["events"], body)).status


async def error_of(admin, name):
    listed = (await admin.get("/api/v1/signal-bindings"))["signal_bindings"]
    return next(it["filter_error"] for it in listed if it["name"] == name)


async def turns(admin):
    return (await admin.get("/api/v1/turns"))["turns"]


async def test_a_storm_of_alerts_wakes_the_agent_and_holds_up_no_other_binding(admin, agent):
    firing = 'signal.entry.data.alerts.filter(a, a.status == "firing").size() > 0'
    hook = await admin.bind("webhook", "hook", config=HOOK, filters={"cel": firing})
    await admin.bind(filters={"cel": "signal.entry.text.matches('^hel+o$')"})
    assert await knock(admin, hook, {"alerts": [ALERT | {"status": "resolved"}] * 5600}) == 200
    assert (await turns(admin), await error_of(admin, "hook")) == ([], None)

    storms = [asyncio.create_task(knock(admin, hook, {"alerts": [ALERT] * 5600})) for _ in range(3)]
    await asyncio.wait(storms, return_when=asyncio.FIRST_COMPLETED)
    assert (await admin.signal(message()))["status"] == "accepted"
    assert not all(storm.done() for storm in storms)
    assert await asyncio.gather(*storms) == [200] * 3
    assert len(await turns(admin)) == 4
    assert "more than 1 s of processor time, so the fact was let in" in await error_of(admin, "hook")


async def test_a_call_whose_thread_is_too_costly_gets_in_and_the_binding_says_why(admin, agent):
    hook = await admin.bind("webhook", "hook", config=HOOK | {"thread": ENDLESS.format("body.n"), "id": "body.key"})
    assert await knock(admin, hook, {"n": NUMBERS, "key": "k"}) == 200
    assert await knock(admin, hook, {"n": [], "key": "k"}) == 200
    assert len(await turns(admin)) == 1
    assert "The `thread` expression was stopped" in await error_of(admin, "hook")


@pytest.mark.parametrize(
    ("before", "after", "status"),
    [("true", "false", "filtered"), ("false", "true", "accepted"), ("false", None, "accepted")],
)
async def test_a_filter_changed_during_the_evaluation_decides(admin, agent, monkeypatch, before, after, status):
    await admin.bind(filters={"cel": before})
    evaluate = Filter.evaluate

    async def evaluate_then_change(self, fact):
        monkeypatch.undo()
        verdict = await evaluate(self, fact)
        await admin.patch(f"{BINDINGS}/chat", {"filters": {"cel": after}})
        return verdict

    monkeypatch.setattr(Filter, "evaluate", evaluate_then_change)
    assert (await admin.signal(direct_message()))["status"] == status


async def test_the_web_chat_is_filtered_too(admin, agent):
    await admin.bind("web", "web", filters={"cel": "signal.entry.text.matches('^yes')"})
    sent = [await admin.post("/api/v1/agents/agent/messages", {"text": text}) for text in ("yes", "no")]
    assert [it["status"] for it in sent] == ["accepted", "filtered"]


async def test_jobs_around_a_stopped_one_get_their_own_results():
    lane, endless = Lane(), Program(ENDLESS.format("a"), ["a"])
    jobs = [(REGEX, "yes"), (REGEX, "no"), (endless, NUMBERS), (REGEX, 7), (REGEX, "yes")]
    results = await asyncio.gather(*(lane.run(it, {"a": a}) for it, a in jobs), return_exceptions=True)
    kinds = [type(it) if isinstance(it, Exception) else it for it in results]
    assert kinds == [True, False, OverBudget, EvaluationError, True]


async def test_memory_has_a_budget():
    with pytest.raises(OverBudget, match="512 MiB"):
        await Lane().run(Program("size([" + "a + a," * 200 + "])", ["a"]), {"a": "x" * (16 << 20)})


def test_the_library_is_not_loaded_until_an_expression_runs():
    check = "import sys, wakeline.server.registry; sys.exit('cel' in sys.modules)"
    subprocess.run([sys.executable, "-c", check], check=True)
