"""Generated from the OpenAPI document and the list of MCP tools, so a new route or tool is covered as it appears."""

import asyncio

import pytest

from tests.workspace.board import remote
from tests.workspace.board.support import mention, party
from tests.workspace.board.surface import PUBLIC, SECRET, example, furnished, operations, references, rows_of
from wakeline.common.clock import HOUR
from wakeline.pipeline.turns import waiting
from wakeline.workspace.board import projects
from wakeline.workspace.board.inputs import NewProject
from wakeline.workspace.board.rules import STATUSES

office = remote.office
# Nothing renews the turns that these tests hold.
pytestmark = [pytest.mark.timeout(600), pytest.mark.settings(lease_s=3600, offline_notice_s=3600)]

UNKNOWN = "00000000-0000-7000-8000-000000000000"
# Background passes write to these at times of their own.
RESTLESS = {"events", "sessions", "connections", "outbox", "search_backlog"}


@pytest.fixture
async def guarded(office):
    document = (await office.api(None).request("GET", "/api/openapi.json")).json()
    found = [operation for operation in operations(document) if not operation.path.startswith(PUBLIC)]
    assert {"GET /api/events", "POST /api/mcp", "GET /api/v1/turns", "GET /api/projects"} <= set(map(str, found))
    return found


@pytest.fixture
async def victim(office, server, monkeypatch):
    monkeypatch.setattr(waiting, "NOTICE_AFTER", HOUR)  # A waiting notice would change the victim's rows.
    neighbour = await remote.Office.open(server, office.http)
    async with furnished(neighbour) as neighbour.tokens:
        neighbour.references = references(await neighbour.store.read(rows_of, neighbour.workspace_id))
        yield neighbour


@pytest.fixture
async def intruders(office):
    await office.new(office.admin, assignee={"type": "agent", "uuid": office.bot.id})
    async with office.turn_of(office.bot) as token:
        yield [office.admin, office.bot, token]


async def call(office, who, operation, reference):
    path, query, body = operation.request(reference)
    request = {"params": query, "json": body, "headers": office.headers(who)}
    async with office.http.stream(operation.method, office.url + path, **request) as response:
        streaming = response.headers.get("content-type") == "text/event-stream"
        return response.status_code, "" if streaming else (await response.aread()).decode()


async def state_of(victim):
    rows = await victim.store.read(rows_of, victim.workspace_id)
    return {table: rows[table] for table in rows.keys() - RESTLESS}


def leaks(victim, text):
    """A refusal may repeat the names that the request gave."""
    return SECRET in text.replace(f"{SECRET}-agent", "").replace(f"{SECRET}-chat", "") or victim.workspace_id in text


async def test_every_route_refuses_the_unauthenticated(office, guarded):
    admitted = [
        (str(operation), token, status)
        for operation in guarded
        for token in (None, "cho_wrong", "wlt_wrong.wrong")
        if (status := (await call(office, token, operation, UNKNOWN))[0]) != 401
    ]
    assert admitted == []


async def test_every_route_treats_another_workspaces_things_as_unknown(office, guarded, victim, intruders):
    before, faults = await state_of(victim), []

    async def probe(who, operation):
        for_unknown, text = await call(office, who, operation, UNKNOWN)
        if for_unknown >= 500 or leaks(victim, text) or ("{" in operation.path and for_unknown < 400):
            faults.append((str(operation), for_unknown, text))
        if for_unknown in (401, 403) or operation.request(UNKNOWN) == operation.request("other"):
            return
        for reference in victim.references:
            status, text = await call(office, who, operation, reference)
            if status != for_unknown or leaks(victim, text):
                faults.append((str(operation), reference, status, text))

    for operation in guarded:
        for who in intruders:
            await probe(who, operation)
    assert faults == []
    assert await state_of(victim) == before


async def test_a_private_project_is_unknown_to_those_outside_it(office, guarded):
    """Outside are a member, another agent, and a turn of the project's own agent that is about something else."""
    elsewhere = await office.new(office.admin, assignee=party(office.bot))
    new = NewProject(name=SECRET, members=[party(office.bot)])
    project = await office.do(projects.create_project, office.admin, new)
    async with office.turn_of(office.bot) as token:
        made = [await office.new(office.bot, it, project=project.uuid, title=SECRET) for it in STATUSES]
        await office.change(office.admin, made[0], assignee=party(office.bot))
        comment = await office.comment(office.admin, made[0], f"{SECRET} {mention(office.member)}")
        known, faults = [project.uuid, comment.uuid, *(it.uuid for it in made)], []
        for who in (office.member, office.other_bot, token):
            for operation in (it for it in guarded if not it.path.startswith("/api/v1/")):
                answers = [await call(office, who, operation, reference) for reference in (UNKNOWN, *known)]
                if any(status != answers[0][0] or SECRET in text for status, text in answers):
                    faults.append((str(operation), answers))
        for who in (office.other_bot, token):
            async with office.mcp(who) as agent:
                for tool in (await agent.client.list_tools()).tools:
                    attempts = [example(tool.input_schema, tool.input_schema, "", it) for it in (UNKNOWN, *known)]
                    if attempts[0] == attempts[1]:
                        del attempts[1:]
                    results = [await agent.client.call_tool(tool.name, it) for it in attempts]
                    if any(it.is_error != results[0].is_error or SECRET in it.content[0].text for it in results):
                        faults.append((tool.name, results))
        assert faults == []
        assert (await office.api(token).data("GET", f"/api/tasks/{elsewhere.uuid}"))["uuid"] == elsewhere.uuid
    assert (await office.api(office.bot).data("GET", f"/api/tasks/{made[0].uuid}"))["title"] == SECRET


async def test_the_probes_do_find_the_board_for_its_owner(victim, guarded):
    """Otherwise the test above could pass by asking for nothing that exists."""
    for operation in guarded:
        if operation.method == "GET" and set(operation.spec.get("tags", ())) == {"board"}:
            answers = [await call(victim, victim.tokens[1], operation, reference) for reference in victim.references]
            assert any(status == 200 for status, _ in answers), operation


async def test_every_tool_treats_another_workspaces_things_as_unknown(office, victim, intruders):
    before = await state_of(victim)
    for who in intruders[1:]:
        async with office.mcp(who) as agent:
            tools = (await agent.client.list_tools()).tools
            assert {"chorus_checkin", "get_task"} <= {tool.name for tool in tools}
            for tool in tools:
                schema = tool.input_schema
                attempts = [example(schema, schema, "", reference) for reference in (UNKNOWN, *victim.references)]
                if attempts[0] == attempts[1]:
                    del attempts[1:]
                unknown, *theirs = await asyncio.gather(*(agent.client.call_tool(tool.name, it) for it in attempts))
                for result in (unknown, *theirs):
                    assert not leaks(victim, result.content[0].text), tool.name
                    assert result.is_error == unknown.is_error, tool.name
                    assert "INTERNAL_ERROR" not in result.content[0].text, tool.name
                refused = await office.api(None).request(
                    "POST",
                    "/api/mcp",
                    {"jsonrpc": "2.0", "id": 1, "method": "tools/call", "params": {"name": tool.name}},
                )
                assert refused.status_code == 401
    assert await state_of(victim) == before
