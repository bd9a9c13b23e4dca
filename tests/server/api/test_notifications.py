import asyncio

from tests.workspace.board import remote
from tests.workspace.board.support import party

office = remote.office

PATH = "/api/notifications"


def own(recipient, **fields):
    about = {"entityType": "ticket", "entityUuid": "T-7", "entityTitle": "Refund", "message": "Please check"}
    return {"recipientType": recipient.type, "recipientUuid": recipient.id, "action": "escalated", **about, **fields}


async def test_a_notification_and_its_frames_have_the_fixed_shape(office):
    api = office.api(office.member)
    async with office.listen(office.member, "/api/events/notifications") as stream:
        task = await office.new(office.admin, assignee=party(office.member))
        [found] = (await api.data("GET", PATH))["notifications"]
        shared = {
            "action": "task_assigned",
            "actorName": "Ada",
            "entityTitle": "Ship",
            "entityType": "task",
            "entityUuid": task.uuid,
            "projectUuid": office.project,
        }
        assert found == shared | {
            "uuid": found["uuid"],
            "projectName": "Launch",
            "recipientType": "user",
            "recipientUuid": office.member.id,
            "message": "Ada assigned you the task “Ship”",
            "actorType": "user",
            "actorUuid": office.admin.id,
            "createdAt": task.created_at,
            "readAt": None,
            "archivedAt": None,
        }
        new = {"type": "new_notification", "notificationUuid": found["uuid"], "unreadCount": 1}
        assert (await stream.next()).json() == shared | new
        archive = f"{PATH}/{found['uuid']}/archive"
        assert await office.api(office.admin).refusal("PATCH", archive) == (404, "Notification not found")
        await api.data("PATCH", archive)
        assert (await stream.next()).json() == {"type": "count_update", "unreadCount": 0}
    assert await api.data("GET", PATH) == {"notifications": [], "unreadCount": 0}


async def test_limits_are_clamped_and_read_all_takes_a_project(office):
    api = office.api(office.admin)
    projects = ["shop"] * 3 + ["other"] * 99
    await asyncio.gather(*(api.data("POST", PATH, own(office.admin, projectUuid=project)) for project in projects))
    for query, expected in {"": 50, "limit=1000": 100, "limit=-3": 1, "offset=-9": 50, "offset=100": 2}.items():
        assert len((await api.data("GET", f"{PATH}?{query}"))["notifications"]) == expected, query
    assert await api.data("POST", f"{PATH}/read-all", {"projectUuid": "shop"}) == {"count": 3}
    assert await api.data("GET", f"{PATH}/unread-count") == {"count": 99}
    assert await api.data("POST", f"{PATH}/read-all") == {"count": 99}


async def test_preferences_are_partial_and_also_bind_an_application(office):
    agent, admin = office.api(office.bot), office.api(office.admin)
    assert set((await agent.data("GET", f"{PATH}/preferences")).values()) == {True}
    await agent.data("PUT", f"{PATH}/preferences", {"mentioned": False})
    chosen = await agent.data("PUT", f"{PATH}/preferences", {"taskAssigned": True})
    assert [kind for kind, on in chosen.items() if not on] == ["mentioned"]
    for bad in ({"mentioned": "no"}, {"mentoined": False}):
        assert (await agent.refusal("PUT", f"{PATH}/preferences", bad))[0] == 400
    assert await admin.data("POST", PATH, own(office.bot, action="mentioned")) is None
    await admin.data("POST", PATH, own(office.bot))
    await admin.data("POST", PATH, own(office.bot, action="task_assigned"))
    assert [turn.data["notification"]["action"] for turn in await office.turns(office.bot)] == ["task_assigned"]
    assert (await office.api(office.member).refusal("POST", PATH, own(office.bot)))[0] == 403
