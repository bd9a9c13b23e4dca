import pytest

from tests.support.api import direct_message, message
from tests.support.processes import cli
from tests.support.worker import connect, texts

AGENTS, USERS = "/api/v1/agents", "/api/v1/users"


async def test_a_uid_is_the_same_in_any_case_or_width_and_may_be_in_any_script(admin, new_workspace):
    assert [(await admin.add_agent(uid)).uid for uid in (" Ops-1 ", "助手", "सहायक")] == ["ops-1", "助手", "सहायक"]
    for uid, status in (("ＯＰＳ-1", 409), ("a/b", 400), ("..", 400), ("", 400), ("x" * 65, 400), ("a~b", 400)):
        refused = await admin.call("POST", AGENTS, {"uid": uid})
        assert (refused.status, "`uid`" in refused.error["message"]) == (status, True), uid
    assert (await (await new_workspace()).add_agent("ops-1")).uid == "ops-1"


async def test_a_renamed_agent_keeps_its_key_bindings_and_conversation(admin, worker):
    await admin.add_agent("taken")
    await admin.signal(direct_message("before"))
    first = await worker.answer()
    assert (await admin.call("PATCH", f"{AGENTS}/agent", {"uid": "Taken"})).status == 409
    assert (await admin.patch(f"{AGENTS}/agent", {"uid": "Agent", "name": " Ann  Lee "}))["agent"]["name"] == "Ann Lee"
    renamed = (await admin.patch(f"{AGENTS}/agent", {"uid": "Ann"}))["agent"]
    assert renamed == {
        "uid": "ann",
        "uuid": worker.agent.uuid,
        "name": "Ann Lee",
        "budget": None,
        "may_delegate_to": [],
    }
    assert (await admin.call("POST", f"{AGENTS}/agent/signals/chat", message())).status == 404
    await admin.signal(direct_message("after"), agent="ann")
    second = await worker.claim()
    assert second["ids"]["sessionId"] == first["ids"]["sessionId"]
    assert "You are Ann Lee" in second["prompt"] and "before" in second["prompt"]


@pytest.mark.settings(lease_s=2)
async def test_removing_an_agent_ends_all_that_could_wake_it_and_frees_its_uid(admin, agent, worker):
    hook = await admin.bind("webhook", "hook", config={"auth": "bearer", "secret": "made-up"})
    project = await admin.post("/api/projects", {"name": "P"})
    await admin.signal(direct_message("running"))
    running = await worker.claim()
    turn = admin.with_key(running["turnToken"])
    callback = await turn.post("/api/v1/turn/callbacks", {"label": "build", "mode": "standing"})
    await turn.post("/api/v1/turn/schedules", {"prompt": "again", "in_s": 3600})
    await turn.post("/api/v1/turn/questions", {"text": "Which?", "options": ["a", "b"], "wait": False})
    waiting = await admin.signal(message("waiting", channel="c2"))
    new_task = {"title": "T", "assignee": {"type": "agent", "uuid": agent.uuid}}
    task = await admin.post(f"/api/projects/{project['uuid']}/tasks", new_task)

    await admin.delete(f"{AGENTS}/Agent")

    while await worker.stream.frame():
        pass
    assert (await agent.call("GET", "/api/v1/me")).status == 401
    assert (await turn.call("GET", "/api/v1/turn/conversation")).status == 401
    assert (await admin.with_key("made-up").call("POST", hook["webhook_urls"]["events"], {})).status == 404
    assert (await admin.call("POST", callback["url"], {})).status == 204
    await admin.post(
        "/api/comments", {"targetType": "task", "targetUuid": task["uuid"], "content": f"@[A](agent:{agent.uuid})"}
    )
    assert (await admin.call("POST", f"/api/projects/{project['uuid']}/tasks", new_task)).status == 404
    assert (await admin.call("POST", f"/api/v1/turns/{waiting['turn_uuid']}/retry")).status == 409
    await admin.turn(running["turn"]["uuid"], "interrupted")
    assert [it["status"] for it in (await admin.get("/api/v1/turns"))["turns"]] == [
        "cancelled",
        "cancelled",
        "interrupted",
    ]
    assert [it["status"] for it in (await admin.get("/api/v1/schedules"))["schedules"]] == ["cancelled"]
    for name in ("agents", "signal-bindings", "cards"):
        assert (await admin.get(f"/api/v1/{name}"))[name.replace("-", "_")] == []
    assert (await admin.get(f"/api/tasks/{task['uuid']}"))["assignee"]["name"] == "agent"
    assert (await admin.call("DELETE", f"{AGENTS}/agent")).status == 404

    successor = await admin.add_agent()
    await admin.bind()
    await admin.signal(direct_message("fresh"))
    async with connect(successor) as fresh:
        claimed = await fresh.claim()
    assert texts(claimed) == ["fresh"] and "running" not in claimed["prompt"]


async def test_removing_an_agent_cancels_its_queue_and_spares_an_agent_that_shares_its_account(admin, agent):
    await admin.add_agent("helper")
    await admin.bind(agent="helper", config_ref=(await admin.bind())["config_ref"])
    for uid in ["helper"] + ["agent"] * 5:
        await admin.signal(message(), agent=uid)
    await admin.delete(f"{AGENTS}/agent")
    assert [it["agent_uid"] for it in (await admin.get("/api/v1/turns", status="pending"))["turns"]] == ["helper"]
    assert (await admin.signal(message(), agent="helper"))["status"] == "accepted"


@pytest.mark.sqlite_only
async def test_the_commands_rename_and_remove_an_agent(admin, agent, options):
    assert (
        await cli("agent", "change", "agent", "--new-uid", "ann", "--name", "Ann", data=options["data"])
    ).status == 0
    assert [(it["uid"], it["name"]) for it in (await admin.get(AGENTS))["agents"]] == [("ann", "Ann")]
    assert (await cli("agent", "remove", "ann", data=options["data"])).status == 0
    assert (await admin.get(AGENTS))["agents"] == []


async def test_a_change_of_name_or_role_holds_from_the_next_request(admin):
    user = await admin.add_user()
    assert (await user.call("GET", USERS)).status == 403
    await admin.patch(f"{USERS}/{user.uuid}", {"role": "Admin", "name": "Kim"})
    assert [it["name"] for it in (await user.get(USERS))["users"]] == ["Kim", "Admin"]
    await user.patch(f"{USERS}/{admin.uuid}", {"role": "member"})
    assert (await admin.call("GET", USERS)).status == 403


async def test_the_only_admin_stays(admin):
    for method, body in (("DELETE", None), ("PATCH", {"role": "member"})):
        refused = await admin.call(method, f"{USERS}/{admin.uuid}", body)
        assert (refused.status, "only admin" in refused.error["message"]) == (409, True)


async def test_a_removed_user_loses_keys_and_streams_and_frees_the_address(admin):
    made = await admin.post(USERS, {"name": "Kim", "email": " Kim@Example.com "})
    user, path = admin.with_key(made["api_key"]), f"{USERS}/{made['user']['uuid']}"
    assert (await admin.call("POST", USERS, {"name": "Other", "email": "kim@example.com"})).status == 409
    async with user.stream("/api/events") as stream:
        await admin.delete(path)
        while await stream.frame():
            pass
    assert (await user.call("GET", "/api/v1/me")).status == 401
    assert (await admin.call("PATCH", path, {"name": "Back"})).status == 404
    assert (await admin.call("POST", "/api/v1/keys", {"user_uuid": made["user"]["uuid"]})).status == 404
    await admin.post(USERS, {"name": "Other", "email": "kim@example.com"})
    assert [it["name"] for it in (await admin.get(USERS))["users"]] == ["Other", "Admin"]


async def test_a_list_is_walked_by_its_cursor(admin):
    made = [(await admin.add_agent(f"a{number}")).uid for number in range(6)]
    seen, more = [], {}
    for _ in range(3):
        page = await admin.get(AGENTS, limit=2, **more)
        seen, more = seen + [it["uid"] for it in page["agents"]], {"cursor": page["next_cursor"]}
    assert (seen, more) == (made[::-1], {"cursor": None})
