"""A private project on the console's pages, and on the streams of a second instance."""

from types import SimpleNamespace

import pytest

from tests.workspace.board import remote
from tests.workspace.board.support import mention, party
from tests.workspace.board.test_privacy import is_closed, limit
from wakeline.common.settings import Settings
from wakeline.server.lifecycle import run_server
from wakeline.workspace.board import privacy
from wakeline.workspace.board.inputs import ProjectMembers
from wakeline.workspace.board.rules import STATUSES

office = remote.office


async def test_no_page_shows_it_to_a_removed_member(office, visit_as):
    await office.api(office.admin).data("PATCH", f"/api/projects/{office.project}", {"name": "Classified"})
    items = {kind: await office.new(office.admin, kind, title="Classified") for kind in STATUSES}
    await office.change(office.admin, items["task"], assignee=party(office.member))
    await office.comment(office.admin, items["task"], f"Classified {mention(office.member)}")
    visitor = await visit_as(SimpleNamespace(workspace_id=office.member.workspace_id, uuid=office.member.id))
    own = [f"/projects/{office.project}", *(f"/{kind}s/{it.uuid}" for kind, it in items.items())]
    own += [f"/projects/{office.project}/{kind}s" for kind in STATUSES]
    for path in (*own, "/projects", "/inbox"):
        assert "Classified" in await visitor.text(path)

    await limit(office)
    assert {(await visitor.open(path)).status for path in own} == {404}
    for path in ("/", "/projects", "/inbox", "/inbox?status=all", "/search?q=classified", "/settings", "/chat"):
        assert "Classified" not in (await visitor.open(path)).text


@pytest.mark.postgres_only
async def test_a_removal_on_one_instance_closes_a_stream_on_another(office, options):
    await limit(office, office.member)
    async with run_server(Settings(**options)) as other:
        office.url = other.url
        async with office.listen(office.member) as stream:
            task = await office.new(office.admin)
            assert (await stream.next()).json()["entityUuid"] == task.uuid
            await office.do(privacy.set_members, office.admin, office.project, ProjectMembers(members=[]))
            await office.new(office.admin)
            assert await is_closed(stream) is True
        assert (await office.api(office.member).request("GET", f"/api/tasks/{task.uuid}")).status_code == 404
