import asyncio

import pytest

from tests.workspace.board.support import in_turn, mention, party
from wakeline.errors import NotFound
from wakeline.workspace.board import projects
from wakeline.workspace.board.inputs import NewProject
from wakeline.workspace.notifications import inbox
from wakeline.workspace.notifications.admins import notify_admins
from wakeline.workspace.notifications.preferences import set_preferences


async def test_counts_follow_every_change_and_are_streamed(team):
    elsewhere = (await team.do(projects.create_project, team.admin, NewProject(name="Other"))).uuid
    for title, project in [("a", None), ("b", None), ("c", None), ("d", elsewhere)]:
        await team.new(team.admin, title=title, project=project, assignee=party(team.member))
    _, c, b, _ = (await team.inbox(team.member)).notifications

    async def titles(**selection):
        return "".join(found.entity_title for found in (await team.inbox(team.member, **selection)).notifications)

    read = await team.do(inbox.mark_read, team.member, c.uuid)
    assert await team.do(inbox.mark_read, team.member, c.uuid.upper()) == read
    assert (await team.do(inbox.archive, team.member, b.uuid)).archived_at
    assert [await titles(status=status) for status in ("all", "unread", "read")] == ["dca", "da", "c"]
    assert await titles(project_id=team.project) == "ca"
    assert await titles(limit=0, offset=-1) == "d"
    assert await titles(offset=2) == await titles(before=c.uuid) == "a"
    assert await titles(offset=10**30) == ""
    assert await inbox.read_all(team.store, team.member, elsewhere) == 1
    assert await titles(status="unread") == "a"
    frames = await team.frames(f"to:{team.member.id}")
    assert [frame["unreadCount"] for frame in frames] == [1, 2, 3, 4, 3, 2, 1]
    assert frames[-1] == {"type": "count_update", "unreadCount": 1}
    with pytest.raises(NotFound, match="Notification not found"):
        await team.do(inbox.archive, team.admin, c.uuid)


async def test_read_all_works_through_a_backlog_and_spares_what_arrives_meanwhile(team):
    await asyncio.gather(*(team.new(team.admin, assignee=party(team.member)) for _ in range(450)))
    begun = asyncio.Event()
    team.store.listen(lambda commit: begun.set())
    reading = asyncio.create_task(inbox.read_all(team.store, team.member))
    await begun.wait()
    await team.new(team.admin, assignee=party(team.member))
    assert await reading == 450
    assert await team.read(inbox.unread_count, team.member) == 1


@pytest.mark.parametrize("who", ["member", "bot"])
async def test_a_kind_that_is_off_is_not_sent_and_wakes_nobody(team, who):
    recipient = getattr(team, who)
    await team.do(set_preferences, recipient, {"taskAssigned": False})
    chosen = await team.do(set_preferences, recipient, {"commentAdded": False})
    assert {kind for kind, on in chosen.items() if not on} == {"taskAssigned", "commentAdded"}
    task = await team.change(team.admin, await team.new(team.admin), assignee=party(recipient))
    await team.comment(team.admin, task, "Hello")
    assert await team.told(recipient) == await team.turns(recipient) == []
    await team.comment(team.admin, task, mention(recipient))
    assert await team.told(recipient) == ["mentioned"]


async def test_reading_with_the_key_cancels_the_turn_and_a_turn_token_cancels_nothing(team):
    first, _ = [await team.new(team.admin, assignee=party(team.bot)) for _ in range(2)]
    newer, older = (await team.inbox(team.bot)).notifications
    token = in_turn(team.bot, first)
    assert await team.inbox(token) == inbox.Listing([older], 1)
    with pytest.raises(NotFound):
        await team.do(inbox.mark_read, token, newer.uuid)
    assert await inbox.read_all(team.store, token) == 1
    await team.do(inbox.mark_read, team.bot, newer.uuid)
    assert [turn.status for turn in await team.turns(team.bot)] == ["pending", "cancelled"]


async def test_the_frame_of_a_waking_notification_names_its_turn(team):
    await team.new(team.admin, assignee=party(team.bot))
    [frame], [turn] = await team.frames(f"to:{team.bot.id}"), await team.turns(team.bot)
    context = {"version": 1, "notificationUuid": frame["notificationUuid"], "notification": turn.data["notification"]}
    assert (frame["turnUuid"], frame["wakeContext"]) == (turn.id, context)


async def test_operational_notifications_reach_only_admins(team):
    about = {"entity_type": "turn", "entity_id": "t1", "title": "bot", "message": "It failed three times"}
    await team.store.write(team.workspace_id, notify_admins, "turn_dead", **about)
    [found] = (await team.inbox(team.admin)).notifications
    assert (found.action, found.actor_type, found.project_uuid) == ("turn_dead", "system", None)
    assert await team.told(team.member) == []
