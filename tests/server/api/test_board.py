import pytest

from tests.workspace.board import remote
from tests.workspace.board.support import mention, party

office = remote.office


@pytest.mark.parametrize("kind", ["task", "idea", "proposal", "document"])
async def test_each_kind_can_be_created_listed_changed_and_deleted(office, kind):
    api, shelf = office.api(office.member), f"/api/projects/{office.project}/{kind}s"
    async with office.listen(office.admin) as stream:
        made = await api.data("POST", shelf, {"title": "\ufeff 計画\r\n\x00 <b>"})
        one = f"/api/{kind}s/{made['uuid']}"
        assert made["title"] == "計画 \ufffd <b>"
        assert await api.data("GET", shelf) == {f"{kind}s": [made], "nextCursor": None}
        assert await api.data("GET", f"/api/{kind}s/{made['uuid'].upper()}") == made
        assert (await api.data("PATCH", one, {"title": "Plan"}))["title"] == "Plan"
        await api.data("DELETE", one)
        assert await api.refusal("GET", one) == (404, f"{kind.capitalize()} not found")
        frame = {"companyUuid": office.workspace_id, "projectUuid": office.project, "entityType": kind}
        for action in ("created", "updated", "deleted"):
            assert (await stream.next()).json() == frame | {"entityUuid": made["uuid"], "action": action}


@pytest.mark.parametrize(
    ("body", "field"),
    [
        ({}, "title"),
        ({"title": " \n"}, "title"),
        ({"title": "x" * 501}, "title"),
        ({"title": "Ship", "asignee": None}, "asignee"),
        ({"title": "Ship", "assignee": {"type": "robot", "uuid": "1"}}, "type"),
    ],
)
async def test_bad_input_names_its_field(office, body, field):
    status, message = await office.api(office.admin).refusal("POST", f"/api/projects/{office.project}/tasks", body)
    assert status == 400
    assert field in message


async def test_an_agent_without_a_daemon_works_by_polling(office):
    agent, person = office.api(office.bot), office.api(office.member)
    task = await person.data("POST", f"/api/projects/{office.project}/tasks", {"title": "Ship"})
    path, target = f"/api/tasks/{task['uuid']}", {"targetType": "task", "targetUuid": task["uuid"]}
    await person.data("POST", "/api/comments", target | {"content": f"{mention(office.bot)} can you?"})

    [asked] = (await agent.data("GET", "/api/notifications?unreadOnly=true"))["notifications"]
    assert asked["message"] == "Mei mentioned you on the task “Ship”: @bot can you?"
    await agent.data("PATCH", f"/api/notifications/{asked['uuid']}/read")
    claimed = await agent.data("POST", f"{path}/claim")
    assert claimed["assignee"] == party(office.bot) | {"name": "bot"}
    assert (await person.refusal("POST", f"{path}/claim"))[0] == 409
    assert (await agent.data("GET", "/api/assignments"))["assignments"] == [claimed]
    await agent.data("PATCH", path, {"status": " To_Verify"})
    assert (await agent.refusal("PATCH", path, {"status": "done"}))[0] == 403
    await person.data("PATCH", path, {"status": "done"})
    counts = await person.data("GET", f"/api/projects/{office.project}/counts")
    assert (counts["task"]["total"], counts["task"]["byStatus"]["done"]) == (1, 1)
