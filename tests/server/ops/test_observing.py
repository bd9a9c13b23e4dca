"""Metrics, logs, readiness and the drain."""

import asyncio
import json
import os
import signal
import threading

import pytest

from tests.fakes.webhook import FakeWebhook
from tests.server.ops.support import METRICS_TOKEN, metric_reaches, scrape, set_up, status_reaches
from tests.support.api import Api, message
from tests.support.processes import cli
from tests.support.worker import connect
from wakeline.common.log_output import LogOutput

pytestmark = pytest.mark.settings(metrics_token=METRICS_TOKEN)


async def test_metrics_follow_the_work(admin, worker):
    fact = message()
    for sent in (fact, fact, message(channel="c2")):
        await admin.signal(sent)
    claimed = await worker.claim()
    wanted = {"facts_total accepted": 2, "facts_total duplicate": 1, "pending_turns": 1, "running_turns": 1}
    found = await scrape(admin)
    assert found.items() >= (wanted | {"streams": 1, "database_up": 1, "held_sessions": 0}).items()
    assert found["longest_wait_seconds"] > 0 < found["process_resident_memory_bytes"]

    await worker.finish(claimed, "done")
    await metric_reaches(admin, "deliveries_total sent", 1)
    assert (await scrape(admin)).items() >= {"turn_attempts_total ended": 1, "unsent_replies": 0}.items()


@pytest.mark.sqlite_only
@pytest.mark.parametrize("token", [METRICS_TOKEN, None, " "])
async def test_metrics_need_their_own_token(start_instance, http, token):
    admin, _ = await set_up(await start_instance(metrics_token=token), http)
    for key in (None, " ", "wrong", admin.key):
        assert (await admin.with_key(key).call("GET", "/metrics")).status == 401


@pytest.mark.postgres_only
@pytest.mark.settings(log_format="json")
async def test_json_logs_carry_a_facts_id_to_its_reply_across_instances(spawn, options, http):
    first, second = await spawn("serve", **options), await spawn("serve", **options)
    made = json.loads((await cli("workspace", "create", "Test", "--json", **options)).out)
    admin = Api(http, (await first.wait_for(r"listening on (\S+)"))[1], made["apiKey"])
    agent = await admin.add_agent()
    await admin.bind()
    source = 'event\n"東京"'
    await admin.signal(message("private question", event_id=source))
    await first.stop()
    async with connect(agent.at((await second.wait_for(r"listening on (\S+)"))[1])) as worker:
        turn = (await worker.answer("private answer"))["turn"]["uuid"]
    await second.wait_for('"delivery"')

    log = first.log + second.log
    lines = [json.loads(line) for line in log.splitlines() if line.startswith("{")]
    assert [(line["event"], line["status"], line["turn"]) for line in lines if line.get("source") == source] == [
        ("fact", "accepted", turn),
        ("turn", "ended", turn),
        ("delivery", "sent", turn),
    ]
    assert not any(secret in log for secret in ("private", admin.key, agent.key, METRICS_TOKEN))


@pytest.mark.sqlite_only
async def test_a_facts_id_cannot_forge_a_line_of_the_text_log(capfd, admin, worker):
    await admin.signal(message(event_id="e1\n2027 error forged"))
    await worker.answer("done")
    await metric_reaches(admin, "deliveries_total sent", 1)
    lines = [line for line in capfd.readouterr().err.splitlines() if "forged" in line]
    assert [line.split()[1:3] for line in lines] == [["info", "fact"], ["info", "turn"], ["info", "delivery"]]


def test_a_stuck_log_reader_holds_nothing_up_and_loses_only_whole_lines():
    reading, writing = os.pipe()
    output, total = LogOutput(writing), 8000
    for number in range(total):
        output.write(f"{number:0999}\n")
    assert output.dropped_lines > 0
    with open(reading) as reader:
        lines = [reader.readline() for _ in range(total - output.dropped_lines)]
    output.wait_until_written()
    output.write("nobody reads this\n")
    os.close(writing)
    assert lines == [f"{number:0999}\n" for number in range(len(lines))]
    assert output.dropped_lines == total - len(lines) + 1


@pytest.mark.sqlite_only
async def test_probes_are_answered_while_the_database_hangs(server, admin, monkeypatch):
    monkeypatch.setattr("wakeline.server.ops.readiness._PROBE_TIMEOUT_S", 0.05)
    released = threading.Event()
    stuck = [asyncio.ensure_future(server.services.store.read(lambda _: released.wait())) for _ in range(32)]
    try:
        assert "did not answer" in (await admin.call("GET", "/readyz")).error["message"]
        assert (await scrape(admin))["database_up"] == 0
    finally:
        released.set()
        await asyncio.gather(*stuck)


class SlowWebhook(FakeWebhook):
    """Takes a reply, and answers only when it is let go."""

    def __init__(self):
        super().__init__()
        self.let_go = asyncio.Event()

    async def accept(self, message):
        await super().accept(message)
        await self.let_go.wait()


async def test_sigterm_ends_streams_and_finishes_requests_and_sends(installed):
    process, admin = installed
    agent = await admin.add_agent()
    await admin.bind()
    rest_of_body = asyncio.Event()

    async def body():
        yield b" "
        await rest_of_body.wait()
        yield json.dumps(message("under way")).encode()

    async with SlowWebhook() as provider, connect(agent) as worker:
        request = asyncio.create_task(admin.call("POST", "/api/v1/agents/agent/signals/chat", data=body()))
        provider.webhook_urls = (await admin.bind("webhook", "door", config=provider.config()))["webhook_urls"]
        await provider.say("hello")
        await worker.answer("a slow reply")
        await provider.wait_for_delivered(1)

        process.send_signal(signal.SIGTERM)
        while await worker.stream.frame():
            pass
        rest_of_body.set()
        turn = (await request).data["turn_uuid"]
        provider.let_go.set()
        assert await process.process.wait() == 0
        assert "error" not in process.log

    await process.restart()
    assert [(row["text"], row["tries"]) for row in await admin.outbox()] == [("a slow reply", 1)]
    assert (await admin.turn(turn))["status"] == "pending"


@pytest.mark.sqlite_only
@pytest.mark.settings(drain_delay_s=600)
async def test_a_draining_server_is_unready_but_serves_during_its_delay(installed):
    process, admin = installed
    process.send_signal(signal.SIGTERM)
    await status_reaches(admin, "/readyz", 503)
    assert (await admin.post("/api/projects", {"name": "Still served"}))["uuid"]
    await process.kill()
