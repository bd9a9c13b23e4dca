from prometheus_client.parser import text_string_to_metric_families
from sqlalchemy import select

from tests.support.api import about, message
from tests.support.waiting import until
from tests.support.worker import connect
from tests.support.workspaces import add_workspace
from wakeline.store.schema import metadata

METRICS_TOKEN = "a made-up metrics token"


async def scrape(client):
    """Values by name, followed by the label's value where there is one."""
    answer = await client.with_key(METRICS_TOKEN).call("GET", "/metrics")
    assert answer.status == 200
    samples = (sample for family in text_string_to_metric_families(answer.text) for sample in family.samples)
    return {" ".join([it.name.removeprefix("wakeline_"), *it.labels.values()]): it.value for it in samples}


async def metric_reaches(client, name, value):
    async def reached():
        return (await scrape(client)).get(name) == value

    await until(reached)


async def status_reaches(client, path, status):
    async def reached():
        return (await client.call("GET", path)).status == status

    await until(reached)


async def next_event(stream):
    while (frame := await stream.frame()).data is None:
        pass
    return frame


async def set_up(server, http):
    """An admin and an agent with the binding `chat`, at a server in this process."""
    admin = await add_workspace(server.services.store, http, server.url)
    agent = await admin.add_agent()
    await admin.bind()
    return admin, agent


async def add_task(admin, title="A task"):
    project = await admin.post("/api/projects", {"name": "Project"})
    return await admin.post(f"/api/projects/{project['uuid']}/tasks", {"title": title})


async def fill(admin, agent):
    """Puts finished work into nearly every table."""
    await admin.bind(name="other", deliver_to={"binding": "chat", "channel_id": "elsewhere"})
    task = await add_task(admin, "東京 😀")
    member = await admin.add_user()
    mention = f"@[Member](user:{member.uuid})"
    await admin.post("/api/comments", {"targetType": "task", "targetUuid": task["uuid"], "content": mention})
    await admin.signal(message(author={"id": "stranger", "trusted": False}))
    await admin.signal(about("entry_removed", "never seen"))
    quoting = {"reply_to_id": "earlier", "content": [{"type": "quote", "text": "a passage"}]}
    await admin.signal(
        message(author={"id": "stranger", "trusted": False}, addressed=False, channel="quiet", **quoting)
    )
    for entry_id in ("first", "second"):
        await admin.signal(message(id=entry_id, thread_id="thread"))
    await admin.signal(about("reaction", "first", reaction={"key": "+1", "actor_id": "u1", "op": "add"}))
    async with connect(agent) as worker:
        claimed = await worker.claim()
        turn = admin.with_key(claimed["turnToken"])
        assert (await turn.call("POST", "/api/v1/turn/files", params={"name": "a.bin"}, data=bytes(range(256)))).data
        await turn.post("/api/v1/turn/questions", {"text": "Go?", "options": ["Yes"], "kind": "question"})
        [card] = (await admin.get("/api/v1/cards"))["cards"]
        await admin.post(f"/api/v1/cards/{card['uuid']}/answer", {"value": "Yes"})
        await turn.get(f"/api/v1/turn/questions/{card['uuid']}")
        callback = await turn.post("/api/v1/turn/callbacks", {"label": "Build", "mode": "standing"})
        await admin.call("POST", callback["url"], {}, headers={"webhook-id": "delivery"})
        await admin.delete(f"/api/v1/webhook-endpoints/{callback['uuid']}")
        await worker.finish(claimed, "done")
        await admin.post("/api/v1/schedules", {"agent_uid": "agent", "prompt": "Look", "in_s": 1})
        await admin.signal(message(channel="redirected"), "other")
        while not (await admin.get("/api/v1/schedules", status="done"))["schedules"]:
            await worker.answer()
        while (await admin.get("/api/v1/turns", status="pending"))["turns"]:
            await worker.answer()

    async def all_sent():
        return {row["status"] for row in (await admin.get("/api/v1/outbox"))["outbox"]} == {"sent"}

    await until(all_sent)


def contents(database):
    """The rows of each table that has any."""
    with database.engine.connect() as connection:
        tables = metadata.sorted_tables
        found = {it.name: connection.execute(select(it).order_by(*it.primary_key)).all() for it in tables}
    return {name: rows for name, rows in found.items() if rows}
