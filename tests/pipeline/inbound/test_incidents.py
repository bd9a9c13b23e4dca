"""Incidents, from a preset's door to the chat."""

import asyncio

import pytest

from tests.fakes.preset_senders import SECRET, alert, call, gitlab, group, linear_issue, pagerduty, sentry_issue, stripe
from tests.support.turns import travel
from tests.support.worker import texts

__all__ = ["travel"]

FIRING, RESOLVED = group(alert()), group(alert(status="resolved"))
AGAIN = group(alert(start="2027-01-02T11:00:00Z"))
OPENED_AND_CLOSED = {
    "alertmanager": (FIRING, RESOLVED),
    "grafana": (FIRING, RESOLVED),
    "sentry": (sentry_issue("created"), sentry_issue("resolved")),
    "pagerduty": (pagerduty("incident.triggered", "triggered"), pagerduty("incident.resolved", "resolved")),
    "gitlab": (gitlab("pipeline", status="failed", ref="main"), gitlab("pipeline", status="success", ref="main")),
    "linear": (linear_issue("create", "Todo", "unstarted"), linear_issue("update", "Done", "completed")),
    "stripe": (stripe("charge.dispute.created", id="dp_1"), stripe("charge.dispute.closed", id="dp_1")),
}


@pytest.fixture
def sender(admin, agent, http):
    async def connect(preset="alertmanager", **rules):
        target = {"binding": "chat", "channel_id": "ops"}
        binding = await admin.bind(preset, preset, config={"secret": SECRET}, deliver_to=target, **rules)

        async def send(payload, **options):
            body, headers = call(preset, payload, **options)
            async with http.post(binding["webhook_urls"]["events"], data=body, headers=headers) as response:
                return response.status

        return send

    return connect


async def statuses(admin, what="trace", key="facts"):
    return [it["status"] for it in (await admin.get(f"/api/v1/{what}", limit=500))[key]][::-1]


@pytest.mark.sqlite_only
async def test_each_sender_is_authenticated_deduplicated_and_resolved(admin, sender):
    for preset, (opened, closed) in OPENED_AND_CLOSED.items():
        send = await sender(preset)
        assert await send(opened, secret="another") == 401
        assert [await send(opened, delivery="d"), await send(opened, delivery="d"), await send(closed)] == [200] * 3
        taken = [it for it in await statuses(admin) if it != "refused"]
        assert taken[-3:] == ["accepted", "duplicate", "recorded"], preset
    assert await statuses(admin, "turns", "turns") == ["cancelled"] * len(OPENED_AND_CLOSED)
    assert (await admin.get("/api/v1/outbox"))["outbox"] == []


async def test_a_flapping_alert_keeps_its_thread_and_a_later_one_starts_another(admin, worker, sender, travel):
    send = await sender()
    await send(FIRING)
    first = await worker.answer("Looking")
    await send(RESOLVED)
    # The very same body fires again, and is resolved before anyone has heard of it.
    for body in (FIRING, RESOLVED, AGAIN, RESOLVED):
        await send(body)
    second = await worker.answer("Back")
    assert await statuses(admin, "turns", "turns") == ["ended", "cancelled", "ended"]
    assert second["ids"]["sessionId"] == first["ids"]["sessionId"]
    await send(group(alert(status="resolved", start="2027-01-02T11:00:00Z")))
    title = "DiskFull (critical) on db-2: Full"
    heading = f"**[Firing: {title}](https://prometheus.example/graph?g0.expr=up)**"
    said = [f"{heading}\n\nLooking", f"Resolved: {title}", "Back", f"Resolved: {title}"]
    assert [row["text"] for row in await admin.outbox(4)] == said

    await travel(2 * 3600)
    await send(AGAIN)
    later = await worker.answer("New")
    assert later["ids"]["sessionId"] != first["ids"]["sessionId"]
    assert (await admin.outbox(5))[4]["text"] == f"{heading}\n\nNew"


@pytest.mark.sqlite_only
async def test_a_resolution_leaves_other_incidents_and_a_running_turn_alone(admin, worker, sender):
    send = await sender(session_scope="channel")
    await send(FIRING)
    running = await worker.claim()
    await send(group(alert(name="HighLoad")))
    await send(RESOLVED)
    await worker.finish(running, "Done")
    assert texts(await worker.answer()) == ["Firing: HighLoad (critical) on db-2: Full"]


@pytest.mark.sqlite_only
async def test_a_trigger_that_arrives_after_its_resolution_wakes_nobody(admin, sender):
    send = await sender("pagerduty")
    await send(pagerduty("incident.resolved", "resolved", "2027-01-02T10:05:00Z"))
    await send(pagerduty("incident.triggered", "triggered"))
    await send(pagerduty("incident.reopened", "triggered", "2027-01-02T10:06:00Z"))
    assert await statuses(admin) == ["recorded", "recorded", "accepted"]


@pytest.mark.sqlite_only
async def test_a_resolution_cancels_its_group_s_digest(admin, sender):
    send = await sender()
    for number in range(12):
        await send(group(alert(f"db-{number}")))
    await send(RESOLVED)
    assert set(await statuses(admin, "turns", "turns")) == {"cancelled", "merged"}


async def test_a_storm_s_digest_is_cancelled_once_all_of_it_is_resolved(admin, sender):
    async def pending():
        return (await admin.get("/api/v1/turns", status="pending"))["turns"]

    send, names = await sender(), [f"Alert{number}" for number in range(16)]
    for name in names:
        await send(group(alert(name=name)))
    await asyncio.gather(*(send(group(alert(name=name, status="resolved"))) for name in names[:-1]))
    assert len(await pending()) == 1
    await send(group(alert(name=names[-1], status="resolved")))
    assert await pending() == []


@pytest.mark.sqlite_only
async def test_a_storm_s_thread_hears_of_a_few_resolutions_and_of_the_last(admin, worker, sender, travel):
    send, names = await sender(), [f"Alert{number}" for number in range(20)]
    for name in names:
        await send(group(alert(name=name)))
    for name in names[:11]:
        await send(group(alert(name=name, status="resolved")))
    await travel(10)
    assert "1 of these events are of incidents that have been resolved" in (await worker.answer("A storm"))["prompt"]
    for name in names[11:]:
        await send(group(alert(name=name, status="resolved")))
    singly = [f"Resolved: {name} (critical) on db-2: Full" for name in names[11:15]]
    said = ["A storm", *singly, "All 10 events of a digest are resolved."]
    assert [row["text"] for row in await admin.outbox(6)] == said
