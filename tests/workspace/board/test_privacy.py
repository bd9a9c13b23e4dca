"""Private projects on streams, in notifications and in search. The tests of isolation try every route and tool."""

import asyncio
import re

import pytest

from tests.docs.pages import ROOT
from tests.support.processes import cli
from tests.support.waiting import until
from tests.support.worker import connect
from tests.workspace.board import remote
from tests.workspace.board.support import mention, party
from wakeline.store.paging import Paging
from wakeline.workspace.board import privacy, projects
from wakeline.workspace.board.inputs import NewProject, ProjectMembers
from wakeline.workspace.search.finding import search

office = remote.office
WITH_NOTIFICATIONS = "/api/events?include=notifications"


async def limit(office, *members, by=None):
    body = {"members": None if members == (None,) else [party(it) for it in members]}
    return await office.api(by or office.admin).request("PUT", f"/api/projects/{office.project}/members", body)


async def in_open_project(office):
    other = await office.do(projects.create_project, office.admin, NewProject(name="Open"))
    return await office.new(office.admin, project=other.uuid)


async def is_closed(stream):
    try:
        return await stream.next()
    except StopAsyncIteration:
        return True


@pytest.mark.sqlite_only
async def test_the_how_to(office):
    [block] = re.findall(r"(?ms)^```sh\n(.*?)^```", (ROOT / "docs/how-to/keep-a-project-private.md").read_text())
    names = {"URL": office.url, "KEY": office.keys[office.admin.id], "PROJECT": office.project}
    await cli(block, program=("bash", "-ec"), COLLEAGUE=office.member.id, AGENT=office.bot.id, **names)
    listed = [await office.api(it).data("GET", "/api/projects") for it in (office.member, office.bot, office.other_bot)]
    assert [[it["private"] for it in page["projects"]] for page in listed] == [[True], [True], []]
    assert (await limit(office, None, by=office.member)).status_code == 403
    await limit(office, None)
    assert (await office.api(office.other_bot).data("GET", f"/api/projects/{office.project}/members")) == {
        "members": None
    }


async def test_a_creator_stays_a_member_and_outsiders_are_not_assigned_or_woken(office):
    made = await office.api(office.member).data("POST", "/api/projects", {"name": "Mine", "members": []})
    tasks = f"/api/projects/{made['uuid']}/tasks"
    refusal = await office.api(office.member).refusal("POST", tasks, {"title": "Do", "assignee": party(office.bot)})
    assert refusal == (400, "The `assignee` is not a member of this private project")
    await office.api(office.member).data("POST", tasks, {"title": "Do", "description": mention(office.bot)})
    assert (await office.told(office.bot), await office.turns(office.bot)) == ([], [])


async def test_a_removal_closes_streams_and_leaves_nothing_in_a_replay(office):
    await limit(office, office.member, office.bot)
    async with office.listen(office.member, WITH_NOTIFICATIONS) as removed, office.listen(office.bot) as staying:
        start = removed.last_id
        task = await office.new(office.admin, title="Classified", assignee=party(office.member))
        assert {(await removed.next()).json()["entityUuid"] for _ in range(2)} == {task.uuid}
        removal = office.do(
            privacy.set_members, office.admin, office.project, ProjectMembers(members=[party(office.bot)])
        )
        await asyncio.gather(removal, office.comment(office.admin, task, "Later"))
        while (event := await is_closed(removed)) is not True:
            assert event.json()["type"] == "count_update"
        assert [(await staying.next()).json()["entityUuid"] for _ in range(2)] == [task.uuid] * 2

    await office.do(projects.delete_project, office.admin, office.project)
    public = await in_open_project(office)
    async with office.listen(office.member, WITH_NOTIFICATIONS, start) as replayed:
        while public.uuid not in (event := await replayed.next()).data:
            assert event.json()["type"] == "count_update"
    async with office.listen(office.member, "/api/events/notifications", start) as replayed:
        assert (await replayed.next()).json() == {"type": "count_update", "unreadCount": 0}


async def test_an_open_stream_gets_what_follows_an_addition_and_nothing_before_it(office):
    await limit(office)
    async with office.listen(office.member) as stream:
        await office.new(office.admin)
        public = await in_open_project(office)
        assert (await stream.next()).json()["entityUuid"] == public.uuid
        await limit(office, office.member)
        assert await is_closed(stream) is True
    task = await office.new(office.admin)
    async with office.listen(office.member, last_id=stream.last_id) as resumed:
        assert (await resumed.next()).json()["entityUuid"] == task.uuid


async def test_a_demoted_admins_stream_is_closed(office):
    role = f"/api/v1/users/{office.member.id}"
    await office.api(office.admin).data("PATCH", role, {"role": "admin"})
    async with office.listen(office.member) as stream:
        await office.api(office.admin).data("PATCH", role, {"role": "member"})
        assert await is_closed(stream) is True


async def test_a_removed_agent_loses_its_notifications_and_waiting_turns(office):
    await office.new(office.admin, assignee=party(office.bot))
    await limit(office)
    inbox = await office.inbox(office.bot)
    assert (inbox.notifications, inbox.unread_count) == ([], 0)
    assert [turn.status for turn in await office.turns(office.bot)] == ["cancelled"]


@pytest.mark.parametrize("change", ["removal", "deletion"])
async def test_a_running_turn_posts_nothing_once_its_agent_is_removed_or_its_item_deleted(office, admin, change):
    await limit(office, office.bot)
    task = await office.new(office.admin, assignee=party(office.bot))
    async with connect(admin.with_key(office.keys[office.bot.id])) as worker:
        claimed = await worker.claim()
        if change == "removal":
            await limit(office)
        else:
            await office.api(office.admin).data("DELETE", f"/api/tasks/{task.uuid}")
        sent = await office.api(claimed["turnToken"]).request("POST", "/api/v1/turn/messages", {"text": "Classified"})
        await worker.finish(claimed, "Classified")
    listed = await office.api(office.admin).request("GET", f"/api/comments?targetType=task&targetUuid={task.uuid}")
    assert (sent.status_code, "Classified" in listed.text) == (409, False)
    traced = await office.api(office.admin).data("GET", f"/api/v1/turns/{claimed['turn']['uuid']}")
    assert traced["turn"]["attempts"][-1]["detail"] == "Classified"


async def test_search_finds_it_only_for_members(office):
    async def found(caller):
        return len((await office.read(search, caller, "classified", "board", Paging())).items)

    async def indexed():
        return await found(office.member) == 3

    await office.api(office.admin).data("PATCH", f"/api/projects/{office.project}", {"name": "Classified"})
    await office.comment(office.admin, await office.new(office.admin, title="Classified"), "Classified")
    await until(indexed)
    await limit(office, office.bot)
    assert [await found(it) for it in (office.member, office.bot, office.admin)] == [0, 3, 3]


async def test_a_turn_about_its_item_works_in_it_and_streams_only_to_members(office, admin):
    await limit(office, office.bot)
    task, drafts = await office.new(office.admin, assignee=party(office.bot)), "/api/events?include=drafts-html"
    async with (
        office.listen(office.member, drafts) as outside,
        office.listen(office.admin, drafts) as inside,
        connect(admin.with_key(office.keys[office.bot.id])) as worker,
    ):
        claimed = await worker.claim()
        assert (await office.api(claimed["turnToken"]).data("GET", f"/api/tasks/{task.uuid}"))["uuid"] == task.uuid
        await worker.draft(claimed, "Classified")
        assert "Classified" in (await inside.next()).data
        public = await in_open_project(office)
        assert (await outside.next()).json()["entityUuid"] == public.uuid
