import pytest

from tests.fakes.slack import FakeSlack
from tests.fakes.webhook import FakeWebhook
from tests.server.ops.support import METRICS_TOKEN, add_task, contents, fill, next_event, scrape
from tests.support.api import about, direct_message, message
from tests.support.search import indexed
from tests.support.waiting import until
from tests.support.worker import connect, texts
from wakeline.common.clock import DAY
from wakeline.common.settings import Settings
from wakeline.server.ops.retention import Retention
from wakeline.server.ops.retention.rules import rules
from wakeline.server.ops.retention.sweeps import Cutoffs
from wakeline.store.schema import metadata

# People make and delete these, or there is a fixed number for each thing that they made.
MADE_BY_PEOPLE = {"installation", "workspaces", "users", "agents", "configs", "adapter_state", "bindings", "inboxes"}
MADE_BY_PEOPLE |= {"sso_links", "linked_accounts"}
BOARD = {"projects", "items", "item_counts", "comments"}
# These go with their entry, or with their turn's attempt.
DEPENDENT = {"agent_health", "bulk_writes", "drafts", "sightings", "quotations", "reactions", "progress"}
# These go with the row that they index.
DEPENDENT |= {"search_documents"}
# Spending is reported for any period, so its totals are kept.
TOTALS = {"daily_usage", "budget_warnings"}
# The job that works through these removes them.
QUEUES = {"deferred_events", "search_backlog"}


@pytest.fixture
def sweep(server, monkeypatch):
    """Sweeps as if `days` had passed, in batches small enough that there are several."""
    monkeypatch.setattr("wakeline.server.ops.retention.sweeps.BATCH", 2)
    monkeypatch.setattr("wakeline.server.ops.retention.sweeps.EVENT_BATCH", 5)
    store = server.services.store

    async def after(days):
        async for _ in Retention(store).sweep(store.now() + days * DAY):
            pass
        return contents(store.database)

    return after


def test_every_table_is_swept_or_known_not_to_grow_by_itself():
    swept = {rule.table.name for rule in rules(Cutoffs.at(0, Settings()))}
    assert set(metadata.tables) - swept == MADE_BY_PEOPLE | BOARD | DEPENDENT | QUEUES | TOTALS


async def test_finished_work_goes_when_its_time_has_come_and_not_before(server, admin, agent, sweep):
    await fill(admin, agent)
    await until(lambda: not contents(server.services.store.database)["connections"][0].open_since)
    await indexed(server)
    tables = set(before := contents(server.services.store.database))
    assert set(metadata.tables) - tables == {
        "adapter_secrets",
        "adapter_state",
        "agent_health",
        "budget_warnings",
        "bulk_writes",
        "deferred_events",
        "delegations",
        "drafts",
        "incidents",
        "private_projects",
        "progress",
        "pull_requests",
        "linked_accounts",
        "lost_leases",
        "read_backs",
        "search_backlog",
        "sso_links",
        "submissions",
    }
    assert {name: len(rows) for name, rows in (await sweep(6)).items()} == {name: len(before[name]) for name in before}

    assert tables - set(await sweep(8)) == {"events", "holds", "senders", "connections"}
    after_a_month = await sweep(31)
    assert not {"receipts", "callback_deliveries"} & set(after_a_month)
    assert len(after_a_month["entries"]) == len(before["entries"]) - 1
    assert after_a_month["turns"] == before["turns"]

    await sweep(91)
    left = await sweep(91)
    assert set(left) == (
        MADE_BY_PEOPLE | BOARD | {"audit_records", "credentials", "daily_usage", "search_documents"}
    ) - {"adapter_state", "linked_accounts", "sso_links"}
    assert {row.source for row in left["search_documents"]} <= BOARD
    assert "audit_records" not in await sweep(366)
    assert [inbox.unread for inbox in left["inboxes"]] == [0] * len(left["inboxes"])

    await admin.signal(message("again", thread_id="thread"))
    async with connect(agent) as worker:
        assert texts(await worker.answer("still here")) == ["again"]
    assert [row["text"] for row in await admin.outbox(1)] == ["still here"]


async def test_a_thread_that_was_read_back_expires_with_the_record_of_reading_it(admin, worker, sweep):
    async with FakeSlack("webhook") as slack:
        slack.webhook_urls.update((await admin.bind("slack", "slack", config=slack.config()))["webhook_urls"])
        await slack.mention("well?", thread=slack.record("the start")["ts"])
        await worker.answer()
    kept = await sweep(31)
    assert (len(kept["read_backs"]), len(kept["entries"])) == (1, 2)
    assert not {"read_backs", "entries"} & set(await sweep(91))


async def test_waiting_and_running_turns_outlive_any_sweep(admin, worker, sweep):
    facts = [direct_message(text) for text in ("one", "merged into it")]
    for fact in facts:
        await admin.signal(fact)
    running = await worker.claim()
    await admin.signal(about("action", "m", channel="empty", action={"id": "go", "actor_id": "u", "trusted": True}))
    task = await add_task(admin)
    await admin.patch(f"/api/tasks/{task['uuid']}", {"assignee": {"type": "agent", "uuid": worker.agent.uuid}})

    await sweep(1000)
    assert [(await admin.signal(fact))["status"] for fact in facts] == ["duplicate"] * 2
    assert len((await worker.agent.get("/api/notifications"))["notifications"]) == 1
    await worker.finish(running, status="interrupted", interruptedReason="shutdown")
    await sweep(1000)
    async with connect(worker.agent) as back:
        ran = {claimed["events"][0]["type"]: claimed for claimed in [await back.answer("done") for _ in range(3)]}
    assert set(ran) == {"im.message.addressed", "signal.action.invoked", "notification.received"}
    assert texts(ran["im.message.addressed"]) == ["one", "merged into it"]
    assert len(await admin.outbox(2)) == 2


@pytest.fixture
async def provider():
    async with FakeWebhook() as fake:
        yield fake


async def test_an_unsent_reply_and_its_file_outlive_any_sweep(provider, admin, worker, sweep):
    provider.webhook_urls = (await admin.bind("webhook", "door", config=provider.config()))["webhook_urls"]
    provider.faults.append("bad_credentials")
    await provider.say("hello")
    claimed = await worker.claim()
    await admin.with_key(claimed["turnToken"]).call("POST", "/api/v1/turn/files", params={"name": "a.txt"}, data="kept")
    await worker.finish(claimed, "the reply")

    async def paused():
        return [row for row in await admin.outbox(status="pending") if row["error"]]

    [first] = await until(paused)
    assert len((await sweep(1000))["outbox"]) == 2
    await admin.post(f"/api/v1/outbox/{first['uuid']}/retry")
    file, reply = await provider.wait_for_delivered(2)
    assert ("kept" in file.text, reply.text) == (True, "the reply")


@pytest.mark.parametrize("arrangement", ["question", "callback", "schedule"])
async def test_what_an_agent_waits_for_keeps_its_session(admin, worker, sweep, arrangement):
    await admin.signal(direct_message())
    claimed = await worker.claim()
    path, body = {
        "question": ("questions", {"text": "Go?", "options": ["Yes"], "wait": False}),
        "callback": ("callbacks", {"label": "Build"}),
        "schedule": ("schedules", {"prompt": "Look", "in_s": 3600}),
    }[arrangement]
    await admin.with_key(claimed["turnToken"]).post(f"/api/v1/turn/{path}", body)
    await worker.finish(claimed, backendSessionId="its memory")
    left = await sweep(1000)
    assert [session.backend_session_id for session in left["sessions"]] == ["its memory"]
    assert len(left["channels"]) == len(left["cards" if arrangement == "question" else path]) == 1


async def test_a_channel_that_a_binding_delivers_to_keeps_its_route(admin, agent, sweep):
    await admin.bind(name="alerts", deliver_to={"binding": "chat", "channel_id": "ops"})
    for channel in ("ops", "forgotten"):
        await admin.signal(message(channel=channel, addressed=False))
    assert [channel.native_id for channel in (await sweep(91))["channels"]] == ["ops"]


@pytest.mark.settings(keep_idle_receipts=2)
async def test_facts_that_changed_nothing_are_capped(admin, agent, sweep):
    await admin.bind(group_message_policy="ignore")
    for number in range(8):
        await admin.signal(message(event_id=f"e{number}", addressed=number == 0))
    assert [receipt.source_event_id for receipt in (await sweep(0))["receipts"]] == ["e0", "e6", "e7"]


@pytest.mark.settings(lease_s=1, turn_attempts=1)
async def test_a_lost_lease_is_forgotten(admin, worker, sweep):
    turn = (await admin.signal(message()))["turn_uuid"]
    await worker.claim()
    await admin.turn(turn, "dead")
    assert "lost_leases" in await sweep(6)
    assert "lost_leases" not in await sweep(8)


@pytest.mark.settings(retention_interval_s=0.1, keep_events_days=1e-7, metrics_token=METRICS_TOKEN)
async def test_the_server_sweeps_by_itself(admin):
    await add_task(admin)

    async def swept():
        return (await scrape(admin)).get("expired_rows_total events")

    await until(swept)
    async with admin.stream("/api/events", lastEventId="0") as stream:
        assert (await next_event(stream)).event == "reset"
