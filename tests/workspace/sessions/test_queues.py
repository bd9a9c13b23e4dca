"""Several `Queues` in one transaction never undo each other's changes."""

import pytest

from wakeline.store.schema.identity import agents
from wakeline.workspace.sessions.queues import Queues, read_sessions
from wakeline.workspace.sessions.records import Place, Wake

pytestmark = pytest.mark.sqlite_only


@pytest.fixture
async def place(admin, agent, store):
    [row] = await store.read(lambda reader: reader.all(agents.select()))
    return row.workspace_id, Place.subject(row.id, "schedule", "nightly")


def queue(queues, place):
    turn = queues.append(place, Wake(type="cron.fire"))
    queues.save()
    return turn


async def test_queues_can_be_used_again_after_another_saved_the_same_session(store, place):
    workspace_id, place = place

    def alternate(tx):
        first, second = Queues(tx), Queues(tx)
        numbers = [queue(queues, place).seq for queues in (first, second, first, first, second)]
        return numbers, read_sessions(tx, [place.id])[0].pending

    assert await store.write(workspace_id, alternate) == ([1, 2, 3, 4, 5], 5)


@pytest.mark.parametrize("row", ["session", "turn"])
async def test_saving_an_outdated_copy_is_refused(store, place, row):
    workspace_id, place = place

    def overwrite(tx):
        first, second = Queues(tx), Queues(tx)
        turn = queue(first, place)
        session = first.session_of(turn)
        second.move(second.load_turns([turn.id])[turn.id], "cancelled")
        second.save()
        first.touch(session) if row == "session" else first.changed(turn)
        first.save()

    with pytest.raises(RuntimeError, match="out of date"):
        await store.write(workspace_id, overwrite)
