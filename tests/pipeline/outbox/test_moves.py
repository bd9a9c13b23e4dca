"""A reply whose place is gone goes to the nearest place with no wider audience."""

import pytest

from tests.fakes.slack import FakeSlack
from tests.support.api import message
from tests.support.replies import alerts, attach, row_when
from tests.support.turns import HeldTurn
from tests.support.waiting import until
from wakeline.adapters.api import Channel, PlaceGone, Retryable, Sent
from wakeline.adapters.slack.adapter import SlackAdapter

pytestmark = pytest.mark.settings(outbox_backoff_s=0.02)


class Places:
    """Stands in for an adapter's sending, so that each class of error can be raised for any place."""

    def __init__(self):
        self.gone = {}
        self.direct = [Channel(id="private")]
        self.sent = []

    async def send(self, send):
        if send.operation == "react":
            return Sent()
        for place in (send.channel_id, send.thread_id, send.reply_to_entry_id):
            if place in self.gone:
                raise PlaceGone("It is gone", **self.gone[place])
        self.sent.append(send)
        return Sent(f"sent-{len(self.sent)}")

    async def direct_channel(self, user_id, route):
        assert user_id == "asker"
        if isinstance(found := self.direct.pop(0), Exception):
            raise found
        return found

    @property
    def where(self):
        return [(it.channel_id, it.thread_id, it.reply_to_entry_id) for it in self.sent]


@pytest.fixture
async def places(admin, agent, monkeypatch):
    places = Places()
    monkeypatch.setattr(SlackAdapter, "send", places.send)
    monkeypatch.setattr(SlackAdapter, "direct_channel", places.direct_channel)
    async with FakeSlack() as fake:
        await attach(admin, fake, sender_policy="anyone")
        yield places


@pytest.fixture
async def turn(admin, worker, places):
    asked = message(channel="room", thread_id="thread", id="question", reply_mode="entry", author={"id": "asker"})
    await admin.signal(asked, "provider")
    return HeldTurn(worker, await worker.claim())


PARENT, OPEN_THREAD = {"gone": "parent"}, {"gone": "thread", "open_to_channel": True}


@pytest.mark.parametrize(
    ("gone", "expected"),
    [
        ({"question": PARENT}, ("room", "thread", None)),
        ({"question": PARENT, "thread": OPEN_THREAD}, ("room", None, None)),
        ({"thread": {"gone": "thread"}}, ("private", None, None)),
        ({"thread": PARENT}, ("private", None, None)),
        ({"room": {"gone": "channel", "open_to_channel": True}}, ("private", None, None)),
    ],
)
async def test_the_reply_goes_to_the_nearest_place(admin, places, turn, gone, expected):
    places.gone = gone
    await turn.finish("The answer")
    await until(lambda: places.sent)
    assert places.where == [expected]
    assert places.sent[0].text.endswith("The answer")
    assert ("no longer write" in places.sent[0].text) == (expected[0] == "private")
    assert await alerts(admin) == []


@pytest.mark.parametrize("direct", [None, Channel(id="closed")])
async def test_with_no_private_place_left_the_admins_are_told(admin, places, turn, direct):
    places.gone, places.direct = {"thread": {"gone": "thread"}, "closed": {"gone": "channel"}}, [direct]
    await turn.finish("A secret")
    await row_when(admin, lambda row: row["status"] == "failed")
    assert (places.sent, await alerts(admin)) == ([], ["delivery_failed"])


async def test_a_card_moves_through_a_passing_fault_and_its_edit_follows(admin, places, turn):
    places.gone = {"thread": {"gone": "thread"}}
    places.direct.insert(0, Retryable("Busy"))
    card = await turn.post("questions", {"text": "Tea?", "options": ["Yes", "No"]})
    await until(lambda: places.sent)
    await admin.post(f"/api/v1/cards/{card['uuid']}/answer", {"value": "Yes"})
    await until(lambda: len(places.sent) == 2)
    assert [(it.operation, it.channel_id) for it in places.sent] == [("card", "private"), ("edit", "private")]
