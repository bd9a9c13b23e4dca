import asyncio

import pytest

from tests.workspace.board.support import in_turn, mention, party
from wakeline.errors import BadRequest, Conflict, Forbidden, NotFound, TooMany
from wakeline.store.paging import Paging
from wakeline.workspace.board import items, projects, queries
from wakeline.workspace.board.inputs import NewProject, NewTask
from wakeline.workspace.board.queries import ItemFilter
from wakeline.workspace.identity.users import remove_user


async def test_a_task_tells_the_right_parties_at_each_step(team):
    task = await team.new(team.member, description="Tag the release", assignee=party(team.bot))
    assert (task.status, task.assignee.name, task.created_by.name) == ("assigned", "bot", "Mei")
    for caller, status in [
        (team.bot, "in_progress"),
        (team.bot, "to_verify"),
        (team.admin, "in_progress"),
        (team.bot, "to_verify"),
        (team.member, "done"),
    ]:
        assert (await team.change(caller, task, status=status)).status == status

    submitted, moved = "task_submitted_for_verify", "task_status_changed"
    assert await team.told(team.bot) == ["task_assigned", "task_reopened", "task_verified"]
    assert await team.told(team.member) == [moved, submitted, moved, submitted]
    assert await team.told(team.admin) == [submitted, submitted]
    assert await team.changes() == [("task", "created")] + [("task", "updated")] * 5
    turns = await team.turns(team.bot)
    assert [turn.status for turn in turns] == ["cancelled", "cancelled", "pending"]
    assert len({turn.session_id for turn in turns}) == 1
    assert turns[0].data["notification"]["entityUuid"] == task.uuid
    assert "Tag the release" in turns[0].data["context"]


async def test_an_agent_cannot_verify_its_own_task_by_any_detour(team):
    task = await team.new(team.bot, assignee=party(team.bot))
    with pytest.raises(Conflict):
        await team.change(team.bot, task, assignee=None, status="done")
    with pytest.raises(Forbidden):
        await team.change(team.bot, task, assignee=party(team.other_bot), status="to_verify")
    await team.change(team.bot, task, status="to_verify")
    with pytest.raises(Forbidden, match="cannot verify its own task"):
        await team.change(team.bot, task, status="done")
    for assignee in (None, party(team.other_bot)):
        with pytest.raises(Conflict):
            await team.change(team.bot, task, assignee=assignee, status="done")
    with pytest.raises(Conflict):
        await team.do(items.release_item, team.bot, "task", task.uuid)
    assert (await team.change(team.other_bot, task, status="done")).status == "done"


async def test_an_agent_leaves_the_work_of_others_alone(team):
    task = await team.new(team.admin, assignee=party(team.member))
    for fields in ({"status": "in_progress"}, {"status": "closed"}, {"assignee": party(team.bot)}):
        with pytest.raises(Forbidden):
            await team.change(team.bot, task, **fields)
    for operation in (items.release_item, items.delete_item):
        with pytest.raises(Forbidden):
            await team.do(operation, team.bot, "task", task.uuid)
    assert await team.get(task) == task


@pytest.mark.parametrize(("kind", "taken"), [("task", "assigned"), ("idea", "elaborating")])
async def test_one_of_several_claims_wins(team, kind, taken):
    item = await team.new(team.admin, kind)
    rivals = [team.bot, team.other_bot, team.member]
    claims = (team.do(items.claim_item, rival, kind, item.uuid) for rival in rivals)
    won, *lost = await asyncio.gather(*claims, return_exceptions=True)
    assert (won.status, won.assignee.uuid) == (taken, team.bot.id)
    assert [type(refusal) for refusal in lost] == [Conflict, Conflict]
    assert await team.do(items.claim_item, team.bot, kind, item.uuid) == won
    released = await team.do(items.release_item, team.bot, kind, item.uuid)
    assert (released.status, released.assignee) == ("open", None)
    assert await team.changes() == [(kind, "created"), (kind, "updated"), (kind, "updated")]
    assert await team.turns(team.bot) == []


async def test_assigning_an_idea_wakes_its_assignee_but_not_its_creator(team):
    idea = await team.new(team.other_bot, "idea")
    await team.change(team.admin, idea, assignee=party(team.bot))
    assert await team.told(team.bot) == await team.told(team.other_bot) == ["idea_claimed"]
    assert (len(await team.turns(team.bot)), len(await team.turns(team.other_bot))) == (1, 0)


async def test_reassigning_or_deleting_cancels_the_turn_that_waits(team):
    task = await team.new(team.admin, assignee=party(team.bot))
    await team.change(team.admin, task, assignee=party(team.other_bot))
    assert [turn.status for turn in await team.turns(team.bot)] == ["cancelled"]
    assert [turn.status for turn in await team.turns(team.other_bot)] == ["pending"]
    await team.do(items.delete_item, team.admin, "task", task.uuid)
    assert [turn.status for turn in await team.turns(team.other_bot)] == ["cancelled"]
    assert (await team.changes())[-1] == ("task", "deleted")


async def test_a_change_whose_wake_is_refused_leaves_nothing(team):
    await team.new(team.admin, assignee=party(team.bot))

    def with_a_full_queue(tx):
        tx.settings = tx.settings.model_copy(update={"max_pending_turns": 1})
        items.create_item(tx, team.admin, team.project, NewTask(title="More", assignee=party(team.bot)))

    with pytest.raises(TooMany):
        await team.store.write(team.workspace_id, with_a_full_queue)
    assert await team.changes() == [("task", "created")]
    assert (await team.inbox(team.bot)).unread_count == 1
    assert (await team.read(queries.count_items, team.admin, team.project))["task"].total == 1


async def test_only_new_mentions_in_a_text_notify(team):
    document = await team.new(team.admin, "document", content=f"For {mention(team.member)}")
    await team.change(team.admin, document, content=f"For {mention(team.member)} and {mention(team.bot).upper()}")
    assert await team.told(team.member) == await team.told(team.bot) == ["mentioned"]


async def test_a_turn_without_board_access_only_reads(team):
    task = await team.new(team.admin)
    reader = in_turn(team.bot, task, board_access=False)
    assert await team.read(queries.get_item, reader, "task", task.uuid) == task
    for attempt in (
        team.new(reader),
        team.change(reader, task, title="Mine"),
        team.comment(reader, task, "Hello"),
        team.do(items.claim_item, reader, "task", task.uuid),
        team.do(projects.create_project, reader, NewProject(name="Mine")),
    ):
        with pytest.raises(Forbidden, match="board_access"):
            await attempt


async def test_columns_count_and_page(team):
    tasks = await asyncio.gather(*(team.new(team.admin, title=f"T{number}") for number in range(7)))
    await team.change(team.member, tasks[0], status="in_progress")
    await team.do(items.delete_item, team.admin, "task", tasks[1].uuid)
    columns = {
        column.status: column for column in await team.read(queries.columns, team.admin, team.project, "task", 3)
    }
    assert {status: column.total for status, column in columns.items() if column.total} == {"open": 5, "in_progress": 1}
    first = columns["open"].page
    rest = await team.read(
        queries.list_items, team.admin, ItemFilter(team.project, "task", " Open"), Paging(3, first.next_cursor)
    )
    assert [task.title for task in first.items + rest.items] == ["T6", "T5", "T4", "T3", "T2"]
    assert rest.next_cursor is None
    assert [task.title for task in (await team.read(queries.list_assignments, team.member, Paging())).items] == ["T0"]
    with pytest.raises(BadRequest, match="one of open, assigned"):
        await team.read(queries.list_items, team.admin, ItemFilter(team.project, "task", "doing"), Paging())


async def test_deleting_a_project_deletes_what_is_in_it(team):
    task, _ = await team.new(team.admin), await team.new(team.admin, "idea")
    await team.comment(team.admin, task, "Soon gone")
    with pytest.raises(Forbidden):
        await team.do(projects.delete_project, team.member, team.project)
    await team.do(projects.delete_project, team.admin, team.project)
    assert set((await team.changes())[-2:]) == {("task", "deleted"), ("idea", "deleted")}
    for lookup in (team.get, team.comments):
        with pytest.raises(NotFound):
            await lookup(task)


async def test_a_removed_user_keeps_their_name_but_gets_no_work(team):
    task = await team.new(team.member)
    assert [found.name for found in await team.read(queries.list_members, team.bot, "@BOT")] == ["bot", "other-bot"]
    await team.store.write(team.workspace_id, remove_user, team.member.id)
    assert (await team.get(task)).created_by.name == "Mei"
    assert await team.read(queries.list_members, team.bot, "mei") == []
    with pytest.raises(NotFound):
        await team.change(team.admin, task, assignee=party(team.member))
