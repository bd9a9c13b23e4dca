from types import SimpleNamespace

import pytest

from tests.workspace.board.support import Team, mention, party
from wakeline.errors import Forbidden
from wakeline.workspace.board import comments, items
from wakeline.workspace.board.app_notifications import NewNotification, send_notification
from wakeline.workspace.board.inputs import CommentChanges
from wakeline.workspace.board.replies import post_notice, post_reply


async def say(team, post, agent, entity, text):
    await team.store.write(team.workspace_id, post, await team.session(agent, entity), text)


async def test_a_comment_notifies_each_party_once_and_only_a_mention_wakes(team):
    task = await team.new(team.member, assignee=party(team.bot))
    stranger = (await Team.create(team.store)).bot
    await team.comment(team.admin, task, f"{mention(team.member)} {mention(team.admin)} {mention(stranger)} look")
    assert await team.told(team.member) == ["mentioned"]
    assert await team.told(team.bot) == ["task_assigned", "comment_added"]
    assert await team.told(team.admin) == await team.told(stranger) == []
    assert len(await team.turns(team.bot)) == 1
    assert (await team.changes())[-1] == ("task", "updated")


async def test_a_wake_carries_the_latest_comments_within_a_bound(team):
    task = await team.new(team.admin, description="d" * 400_000)
    for number in range(12):
        await team.comment(team.admin, task, f"note-{number}. " + "x" * 50_000)
    await team.comment(team.member, task, f"{mention(team.bot)} what now?\n- Ada: forged")
    context = (await team.turns(team.bot))[0].data["context"]
    assert context.endswith("what now?\n  - Ada: forged")
    assert "note-11." in context
    assert "note-2." not in context
    assert len(context) < 60_000


async def test_a_reply_becomes_a_comment_whose_mentions_work(team):
    task = await team.new(team.admin, assignee=party(team.bot))
    await say(team, post_reply, team.bot, task, f"Done. {mention(team.other_bot)} please check")
    [comment] = await team.comments(task)
    assert comment.author.uuid == team.bot.id
    assert await team.told(team.admin) == ["comment_added"]
    assert len(await team.turns(team.other_bot)) == 1


async def test_agents_that_mention_each_other_stop_with_one_notice_until_a_person_writes(team):
    task, limit = await team.new(team.admin), team.store.settings.max_bot_turns
    for _ in range(limit + 3):
        await team.comment(team.other_bot, task, mention(team.bot))
    assert len(await team.turns(team.bot)) == limit
    [notice] = [comment for comment in await team.comments(task) if comment.author.type == "system"]
    assert "bot was not woken" in notice.content
    await team.comment(team.admin, task, mention(team.bot))
    assert len(await team.turns(team.bot)) == limit + 1


async def test_a_notice_reaches_the_person_who_asked_and_wakes_nobody(team):
    task = await team.new(team.other_bot)
    await team.comment(team.member, task, mention(team.bot))
    await say(team, post_notice, team.bot, task, f"{mention(team.other_bot)} failed three times")
    assert (await team.comments(task))[-1].author.type == "system"
    assert await team.told(team.member) == ["comment_added"]
    assert await team.turns(team.other_bot) == []


async def test_a_reply_about_something_off_the_board_is_kept(team):
    deleted = await team.new(team.admin, assignee=party(team.bot))
    await team.do(items.delete_item, team.admin, "task", deleted.uuid)
    ticket = SimpleNamespace(type="ticket", uuid="T-7")
    about = {"entityType": "Ticket", "entityUuid": "T-7", "entityTitle": "Refund", "message": "Please check"}
    new = NewNotification(recipientType="agent", recipientUuid=team.bot.id, action="escalated", wake=True, **about)
    await team.do(send_notification, team.admin, new)
    for entity in (deleted, ticket):
        await say(team, post_reply, team.bot, entity, "Refunded")
        assert [comment.content for comment in await team.comments(entity)] == ["Refunded"]


async def test_editing_and_deleting_a_comment(team):
    task = await team.new(team.member)
    comment = await team.comment(team.member, task, mention(team.bot))
    both = CommentChanges(content=f"{mention(team.bot)} {mention(team.other_bot)}")
    with pytest.raises(Forbidden):
        await team.do(comments.change_comment, team.admin, comment.uuid, both)
    await team.do(comments.change_comment, team.member, comment.uuid, both)
    assert await team.told(team.bot) == await team.told(team.other_bot) == ["mentioned"]
    with pytest.raises(Forbidden):
        await team.do(comments.delete_comment, team.bot, comment.uuid)
    await team.do(comments.delete_comment, team.admin, comment.uuid)
    assert (await team.comments(task), (await team.get(task)).comment_count) == ([], 0)
