"""Versions over REST and MCP."""

import json

import pytest

from tests.workspace.board import remote

office = remote.office
pytestmark = pytest.mark.sqlite_only


def send(office, method, path, tag, body=None):
    headers = office.api(office.admin).headers | {"If-Match": tag}
    return office.http.request(method, office.url + path, json=body, headers=headers)


async def test_everything_that_can_be_edited_refuses_an_edit_from_an_old_version(office):
    api, task = office.api(office.admin), await office.new(office.admin)
    document, comment = await office.new(office.admin, "document"), await office.comment(office.admin, task, "Hi")
    for path, field in (
        (f"/api/tasks/{task.uuid}", "description"),
        (f"/api/documents/{document.uuid}", "content"),
        (f"/api/comments/{comment.uuid}", "content"),
        (f"/api/projects/{office.project}", "name"),
    ):
        read = (await api.request("GET", path)).headers["ETag"]
        first = await send(office, "PATCH", path, read, {field: "first"})
        assert (read, first.headers["ETag"], first.json()["data"]["version"]) == ('"1"', '"2"', 2)
        for method, body in (("PATCH", {field: "second"}), ("DELETE", None)):
            refused = await send(office, method, path, read, body)
            error = refused.json()["error"]
            assert (refused.status_code, error["fields"], error["current"]) == (409, [field], first.json()["data"])
        assert (await api.data("PATCH", path, {field: "unchecked"}))["version"] == 3
    assert (await send(office, "DELETE", path, '"3"')).status_code == 200


async def test_if_match_is_read_as_people_and_proxies_write_it(office):
    for form in ('"{}"', "{}", 'W/"{}"', "w/{}", "'{}'", '"{}-gzip"', '"99" , "{}",'):
        path = f"/api/tasks/{(await office.new(office.admin)).uuid}"
        answers = [await send(office, "PATCH", path, form.format(1), {"title": title}) for title in "AB"]
        assert [answer.status_code for answer in answers] == [200, 409], form
    for tag, status in (("*", 200), ('"99"', 409), ('"0"', 409), ("", 400), ('"abc"', 400), ("9" * 5000, 400)):
        assert (await send(office, "PATCH", path, tag, {"title": f"T{status}"})).status_code == status, tag


async def test_an_agent_that_gives_the_version_gets_the_current_text_instead_of_erasing_it(office):
    document = await office.new(office.bot, "document", content="original")
    await office.change(office.admin, document, content="first")
    async with office.mcp(office.bot) as agent:
        read = {"documentUuid": document.uuid, "version": document.version}
        message, details = (await agent.error("update_document", **read, content="second")).split("\n")
        assert message.startswith("CONFLICT: Someone else has changed `content`")
        assert json.loads(details)["current"]["content"] == "first"
        assert "has changed" in await agent.error("delete_document", **read)
        assert (await agent.data("update_document", **read, title="Renamed"))["content"] == "first"
