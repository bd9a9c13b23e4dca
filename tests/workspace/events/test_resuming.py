"""Seeded workloads: writers change the board at once while readers keep losing their streams."""

import asyncio
from random import Random

import pytest

from tests.support.waiting import until
from tests.workspace.board import remote
from tests.workspace.board.support import mention, party

office = remote.office

KINDS = ("task", "idea", "proposal", "document")
END = "the-end"


async def snapshot(office):
    api = office.api(office.admin)
    pages = [(await api.data("GET", f"/api/projects/{office.project}/{kind}s?limit=500"))[f"{kind}s"] for kind in KINDS]
    return {entity["uuid"]: entity for page in pages for entity in page}


async def write(office, caller, random, known, steps=30):
    api = office.api(caller)
    for _ in range(steps):
        if not known or random.random() < 0.25:
            kind = random.choice(KINDS)
            drafts = {"taskDrafts": [{"title": "a"}], "documentDrafts": [{"title": "b"}]} if kind == "proposal" else {}
            made = await api.data("POST", f"/api/projects/{office.project}/{kind}s", {"title": "New"} | drafts)
            known.append((kind, made["uuid"]))
            continue
        kind, uuid = random.choice(known)
        path, comment = f"/api/{kind}s/{uuid}", {"targetType": kind, "targetUuid": uuid, "content": mention(office.bot)}
        moves = [("PATCH", path, {"title": str(random.random())}), ("POST", "/api/comments", comment), ("DELETE", path)]
        if kind == "proposal":
            moves += [("POST", f"{path}/{verb}") for verb in ("submit", "submit", "approve", "approve", "reject")]
        elif kind != "document":
            moves += [("POST", f"{path}/claim"), ("POST", f"{path}/release"), ("PATCH", path, {"status": "closed"})]
            moves += [("PATCH", path, {"assignee": party(office.bot)})]
        response = await api.request(*random.choice(moves))
        assert response.status_code in (200, 403, 404, 409), response.text


async def follow(office, random, last_id):
    """Keeps a copy of the board by its events alone. Returns the copy, the frames, and how often it reconnected."""
    copy, frames, connections = await snapshot(office), [], 0
    while True:
        connections += 1
        async with office.listen(office.member, last_id=last_id) as stream:
            for _ in range(random.randint(0, 12)):
                event = await stream.next()
                assert event.event == "message"
                frame = event.json()
                if frame["entityUuid"] == END:
                    return copy, frames, connections
                frames.append(frame)
                found = await office.api(office.member).request(
                    "GET", "/api/{entityType}s/{entityUuid}".format(**frame)
                )
                if found.status_code == 404:
                    copy.pop(frame["entityUuid"], None)
                else:
                    copy[frame["entityUuid"]] = found.json()["data"]
            last_id = stream.last_id


@pytest.mark.sqlite_only
async def test_each_step_has_events_for_exactly_what_it_changed(office):
    """A reader that lags fetches later states, which could hide a missing event from the test below."""
    random, known, before, seen = Random(0), [], {}, 0
    for _ in range(120):
        await write(office, random.choice((office.admin, office.member, office.bot)), random, known, steps=1)
        after, frames = await snapshot(office), await office.frames(f"project:{office.project}")
        changed = {
            (uuid, "created" if uuid not in before else "updated" if uuid in after else "deleted")
            for uuid in before | after
            if before.get(uuid) != after.get(uuid)
        }
        assert {(frame["entityUuid"], frame["action"]) for frame in frames[seen:]} == changed
        before, seen = after, len(frames)


@pytest.mark.parametrize("seed", range(2))
async def test_a_resumed_stream_has_no_gap_or_repeat_and_keeps_a_snapshot_current(office, seed):
    async with office.listen(office.member) as stream:
        start = stream.last_id
    known, writers = [], (office.admin, office.member, office.other_bot, office.bot)

    async def write_all():
        await asyncio.gather(*(write(office, who, Random(f"{seed}{who.name}"), known) for who in writers))
        end = {"projectUuid": "none", "entityType": "task", "entityUuid": END, "action": "created"}
        await office.api(office.admin).data("POST", "/api/events", end)

    async with asyncio.TaskGroup() as group:
        group.create_task(write_all())
        readers = [group.create_task(follow(office, Random(seed), start))]
        await until(lambda: len(known) >= 8)
        readers.append(group.create_task(follow(office, Random(f"{seed} late"), start)))

    logged, final = await office.frames(f"project:{office.project}"), await snapshot(office)
    assert {frame["action"] for frame in logged} == {"created", "updated", "deleted"}
    for reader in readers:
        copy, frames, connections = reader.result()
        assert frames == logged
        assert copy == final
        assert connections > 3
