"""A schedule's check, with the daemon's part played by hand."""

import pytest

from tests.support.turns import said
from tests.support.waiting import until


class Watch:
    def __init__(self, admin, worker, travel, uuid):
        self.admin, self.worker, self.travel, self.uuid = admin, worker, travel, uuid

    async def claim(self, *names):
        body = {"connectionUuid": self.worker.uuid, "names": names or ["disk"]}
        return (await self.worker.agent.post("/api/daemon/claim-checks", body))["runs"]

    async def wait(self, seconds):
        await self.travel(seconds)
        await self.worker.heartbeat()

    async def run(self, **result):
        """Returns the outcome of the next slot."""
        await self.wait(60)
        [run] = await until(self.claim)
        for _ in range(2):
            await self.worker.agent.post("/api/daemon/check-result", run | result)
        return (await self.view())["check_outcome"]

    async def view(self):
        return (await self.admin.get(f"/api/v1/schedules/{self.uuid}"))["schedule"]

    async def alerts(self):
        notifications = (await self.admin.get("/api/notifications"))["notifications"]
        return [it["message"] for it in notifications if it["action"] == "check_failed"]


@pytest.fixture
def watch(admin, worker, travel):
    async def add(**when):
        target = {"binding": "chat", "channel_id": "ops"}
        body = {"agent_uid": "agent", "prompt": "Look", "check": " Disk ", "deliver_to": target}
        made = await admin.post("/api/v1/schedules", body | (when or {"every_s": 60}))
        return Watch(admin, worker, travel, made["schedule"]["uuid"])

    return add


def news(claimed):
    return claimed["events"][0]["data"]["check"]["new"]


async def test_only_a_new_line_makes_a_turn(admin, worker, watch):
    check = await watch()
    assert await check.run(output="\n") == "quiet"
    assert await check.run(output="\ufeffa\r\nb\r\n") == "news"
    assert news(await worker.answer()) == "a\nb"
    assert [await check.run(output=output) for output in ("b \na", "a")] == ["quiet", "quiet"]
    assert await check.run(output="a\nb") == "news"
    woken = await worker.answer()
    assert news(woken) == "b" and "\nb\n</data-" in woken["prompt"]
    assert len((await admin.get("/api/v1/turns"))["turns"]) == 2


@pytest.mark.sqlite_only
@pytest.mark.settings(turn_attempts=1)
async def test_news_whose_turn_died_is_given_again(worker, watch):
    check = await watch()
    await check.run(output="a")
    assert (await worker.finish(await worker.claim(), status="interrupted"))["status"] == "dead"
    assert await check.run(output="") == "news"
    assert news(await worker.answer()) == "a"
    assert await check.run(output="") == "quiet"


@pytest.mark.sqlite_only
async def test_a_failure_is_reported_once_and_its_output_only_to_admins(admin, watch):
    check = await watch()
    assert [await check.run(error=f"No mount {n}") for n in (1, 2)] == ["failed", "failed"]
    assert await check.alerts() == ["No mount 1"]
    assert await said(admin, 1) == ["The check `disk` failed, so its schedule woke nobody. The admins know."]
    await check.run(output="")
    assert (await check.view())["check_error"] is None
    await check.run(error="Again")
    assert len(await check.alerts()) == 2


async def test_an_unknown_check_is_reported_and_still_runs_once_it_is_defined(watch):
    check = await watch(in_s=30)
    await check.wait(30)
    await check.worker.stream.data(command="run_checks")
    assert await check.claim("other") == []
    await check.wait(11)
    assert "--check disk=COMMAND" in (await until(check.alerts))[0]
    assert await check.run(output="") == "quiet"
    assert (await check.view())["status"] == "done"


@pytest.mark.sqlite_only
async def test_a_run_without_a_result_is_offered_again(watch):
    check = await watch(in_s=1)
    await check.wait(1)
    [lost] = await until(check.claim)
    assert await check.claim() == []
    await check.wait(60)
    assert await check.run(output="") == "quiet"
    await check.worker.agent.post("/api/daemon/check-result", lost | {"output": "late"})
    assert (await check.view())["fires"] == 0


@pytest.mark.sqlite_only
async def test_a_command_is_refused_as_a_name(admin, agent):
    body = {"agent_uid": "agent", "prompt": "Look", "every_s": 60, "check": "df -h"}
    assert (await admin.call("POST", "/api/v1/schedules", body)).status == 400
