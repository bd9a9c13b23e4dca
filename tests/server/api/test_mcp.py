import asyncio
import shutil
import socket
import sys
from contextlib import asynccontextmanager
from pathlib import Path

import pytest

from tests.support.needs import require
from tests.support.waiting import until
from tests.workspace.board import remote
from tests.workspace.board.support import party

office = remote.office

NGINX_CONF = """
daemon off; master_process off; pid {folder}/pid; error_log stderr; events {{}}
http {{
  access_log off;
  client_body_temp_path {folder}/t; proxy_temp_path {folder}/t; fastcgi_temp_path {folder}/t;
  uwsgi_temp_path {folder}/t; scgi_temp_path {folder}/t;
  server {{ listen 127.0.0.1:{port}; location / {{ proxy_pass {upstream}; }} }}
}}
"""


@asynccontextmanager
async def running(*command, env=None):
    process = await asyncio.create_subprocess_exec(*command, env=env)
    try:
        yield
    finally:
        process.terminate()
        await process.wait()


@pytest.fixture(params=["direct", "nginx"])
async def reached(request, office, tmp_path):
    """The office, with all its clients going straight to the server or through an nginx with default settings."""
    if request.param == "direct":
        yield office
        return
    with socket.socket() as probe:
        probe.bind(("127.0.0.1", 0))
        address = probe.getsockname()

    def listening():
        with socket.socket() as client:
            return client.connect_ex(address) == 0

    conf = tmp_path / "nginx.conf"
    conf.write_text(NGINX_CONF.format(folder=tmp_path, port=address[1], upstream=office.url))
    nginx = require(shutil.which("nginx") or shutil.which("/usr/sbin/nginx"), "nginx")
    async with running(nginx, "-e", "stderr", "-c", conf):
        await until(listening)
        office.url = f"http://127.0.0.1:{address[1]}"
        yield office


async def test_a_proposal_becomes_an_agents_work_and_a_stream_shows_each_step(reached, tmp_path):
    office = reached
    daemon = (Path(sys.executable).with_name("wakeline"), "daemon", "--url", office.url, "--", "/bin/cat")
    environment = {"HOME": str(tmp_path), "WAKELINE_API_KEY": office.keys[office.other_bot.id]}
    async with (
        running(*daemon, env=environment),
        office.listen(office.member, f"/api/events?projectUuid={office.project}") as stream,
        office.mcp(office.bot) as planner,
    ):

        async def step():
            frame = (await stream.next()).json()
            return frame["entityType"], frame["action"], frame["entityUuid"]

        draft = {"title": "Tag it", "description": "Use the tag v2", "assignee": party(office.other_bot)}
        fields = {"projectUuid": office.project, "title": "Release", "taskDrafts": [draft]}
        proposal = (await planner.data("create_proposal", **fields))["uuid"]
        assert await step() == ("proposal", "created", proposal)
        await planner.data("submit_proposal", proposalUuid=proposal)
        assert await step() == ("proposal", "updated", proposal)
        approved = await office.api(office.member).data("POST", f"/api/proposals/{proposal}/approve")
        task = approved["taskDrafts"][0]["uuid"]
        assert await step() == ("proposal", "updated", proposal)
        assert await step() == ("task", "created", task)
        assert await step() == ("task", "updated", task)
        [comment] = (await planner.data("list_comments", targetType="task", targetUuid=task))["comments"]

    # The agent is `cat`, so its comment is its prompt.
    assert comment["author"]["uuid"] == office.other_bot.id
    assert "Use the tag v2" in comment["content"]
    assert [turn.status for turn in await office.turns(office.other_bot)] == ["ended"]


@pytest.mark.parametrize("mode", ["legacy", "auto"])
async def test_an_agent_without_a_daemon_works_by_polling(office, mode):
    task = await office.new(office.admin, assignee=party(office.bot))
    async with office.mcp(office.bot, mode=mode) as agent:
        checkin = await agent.data("chorus_checkin")
        assert ([found["uuid"] for found in checkin["assignments"]], checkin["unreadCount"]) == ([task.uuid], 1)
        assert (await agent.data("chorus_get_notifications", autoMarkRead=False))["unreadCount"] == 1
        taken = await agent.data("chorus_get_notifications")
        assert ([found["action"] for found in taken["notifications"]], taken["unreadCount"]) == (["task_assigned"], 0)
        assert [turn.status for turn in await office.turns(office.bot)] == ["cancelled"]

        submitted = await agent.data("update_task", taskUuid=task.uuid, status="to_verify")
        assert (submitted["title"], submitted["assignee"]["name"]) == ("Ship", "bot")
        assert "cannot verify its own task" in await agent.error("update_task", taskUuid=task.uuid, status="done")
        assert "`taskUuid`: Field required" in await agent.error("get_task")
        assert "either" in await agent.error("chorus_mark_notification_read")
        assert "does not exist" in await agent.error("approve_proposal")
        await office.change(office.admin, task, status="done")
        assert await agent.data("chorus_mark_notification_read", all=True) == {"count": 1}


@pytest.mark.parametrize("kind", ["task", "idea", "proposal", "document"])
async def test_each_kind_has_working_tools(office, kind):
    async with office.mcp(office.bot) as agent:
        made = await agent.data(f"create_{kind}", projectUuid=office.project, title="First")
        named = {f"{kind}Uuid": made["uuid"]}
        changed = await agent.data(f"update_{kind}", title="Second", **named)
        assert await agent.data(f"get_{kind}", **named) == changed
        [listed] = (await agent.data(f"list_{kind}s", projectUuid=office.project))[f"{kind}s"]
        assert listed["title"] == "Second"
        await agent.data(f"delete_{kind}", **named)
        assert (await agent.error(f"get_{kind}", **named)).startswith("NOT_FOUND")


async def test_a_turn_token_sees_its_own_session_and_a_person_is_sent_to_rest(office):
    tasks = [await office.new(office.admin, assignee=party(office.bot)) for _ in range(2)]
    async with office.turn_of(office.bot) as token, office.mcp(token) as agent:
        checkin = await agent.data("chorus_checkin")
        assert [found["entityUuid"] for found in checkin["notifications"]] == [checkin["subject"]["uuid"]]
        await agent.data("chorus_mark_notification_read", all=True)
        assert sorted(turn.status for turn in await office.turns(office.bot)) == ["pending", "running"]
        assert (await agent.data("update_task", taskUuid=tasks[0].uuid, status="in_progress"))[
            "status"
        ] == "in_progress"
    assert (await office.api(office.admin).refusal("POST", "/api/mcp", {}))[0] == 403
