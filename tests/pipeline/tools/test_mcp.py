"""Every tool of a turn, through the official client."""

import asyncio

import pytest

from tests.fakes.github import REPOSITORY, FakeGitHub
from tests.support.turns import shown
from tests.support.waiting import until
from tests.workspace.board import remote
from wakeline.server.mcp.turn_tools import TOOLS

office = remote.office


@pytest.mark.settings(private_networks="127.0.0.1")
async def test_every_tool(office, admin, turn):
    used = set()
    async with office.mcp(turn.key) as agent:

        async def use(tool, **arguments):
            used.add(tool)
            result = await agent.client.call_tool(tool, arguments)
            return result.content[0].text if result.is_error else result.structured_content

        await use("report_progress", text="Thinking")
        await use("react", key="eyes")
        await use("send_message", text="Here it is")
        await use("send_file", name="a.txt", text="数")
        await use("send_file", name="a.bin", base64="/w\n==")
        assert "base64" in await use("send_file", name="a.bin", base64="not base64!")
        await admin.outbox(5)
        assert "Thinking" in str(await shown(admin))
        assert (await shown(admin))[0]["reactions"] == {"eyes": ["agent"]}
        _, message, text, binary = (await use("read_conversation"))["entries"]
        assert (message["text"], message["own"]) == ("Here it is", True)
        assert (await use("read_message", entry_uuid=message["uuid"]))["text"] == "Here it is"
        assert [event["text"] for event in (await use("read_digest"))["events"]] == ["hello"]
        assert (await use("read_attachment", entry_uuid=text["uuid"]))["text"] == "数"
        assert (await use("read_attachment", entry_uuid=binary["uuid"]))["base64"] == "/w=="

        async def open_cards():
            return (await admin.get("/api/v1/cards"))["cards"]

        asking = asyncio.create_task(use("ask_question", text="Tea?", options=["Yes", "No"]))
        [card] = await until(open_cards)
        await admin.post(f"/api/v1/cards/{card['uuid']}/answer", {"value": "No"})
        assert (await asking)["answer"] == (await use("wait_for_answer", uuid=card["uuid"]))["answer"] == "No"

        callback = await use("create_callback", label="CI")
        assert [it["uuid"] for it in (await use("list_callbacks"))["callbacks"]] == [callback["uuid"]]
        assert (await use("cancel_callback", uuid=callback["uuid"]))["callback"]["status"] == "cancelled"
        schedule = (await use("create_schedule", prompt="Check back", in_s=1200))["schedule"]
        assert (await use("list_schedules"))["schedules"] == [schedule]
        for change, status in [("pause", "paused"), ("resume", "active"), ("cancel", "cancelled")]:
            assert (await use(f"{change}_schedule", uuid=schedule["uuid"]))["schedule"]["status"] == status
        assert (await use("read_digest"))["count"] == 1

        async with FakeGitHub() as github:
            await admin.bind("github", "github", config=github.config())
            github.pulls.push("fix")
            opened = await use("open_pull_request", repository=REPOSITORY, head="fix", title="Fix")
            assert await use("watch_pull_request", pull_request=opened["pull_request"]["url"]) == opened

        await admin.add_agent("helper")
        await admin.patch("/api/v1/agents/agent", {"may_delegate_to": ["helper"]})
        assert (await use("delegate", agent="helper", text="Count"))["delegation"]["status"] == "open"
    assert used == {tool.name for tool in TOOLS}


@pytest.mark.sqlite_only
async def test_an_agents_key_is_offered_none_of_them(office, agent):
    async with office.mcp(agent.key) as connected:
        assert {it.name for it in (await connected.client.list_tools()).tools}.isdisjoint(it.name for it in TOOLS)
        refused = await connected.client.call_tool("send_message", {"text": "hi"})
    assert "needs a turn token" in refused.content[0].text
