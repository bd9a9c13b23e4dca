from dataclasses import replace

import pytest

from tests.fakes.lark import GROUP, FakeLark
from wakeline.adapters.api import DraftExpired, UnknownOutcome
from wakeline.testing.rig import open_rig

FIVE_TABLES = "|a|\n|-|\n|b|\n\n" * 5


@pytest.fixture
async def rig():
    async with open_rig(FakeLark("webhook")) as rig:
        await rig.fake.deliver(rig.fake.write("Question", where=GROUP))
        yield rig


async def show(rig, text, draft=None):
    draft = replace(draft or rig.draft(rig.context.facts[0]), text=text)
    handle = await rig.adapter.drafter(draft).show(draft)
    return replace(draft, handle=draft.handle or handle, shown=text, sequence=draft.sequence + 1)


async def finish(rig, draft, text):
    return await rig.adapter.drafter(draft).finish(draft, rig.answer(rig.context.facts[0], text=text))


def texts(rig):
    return [message.text for message in rig.fake.delivered]


async def test_a_reply_streams_in_one_card_in_the_thread_and_then_stops_streaming(rig):
    draft = await show(rig, "It is <at id=all>", await show(rig, "It"))
    (entity,) = rig.fake.cards.values()
    assert entity.streaming and texts(rig) == ["It is <at id=all>"] and "<at" not in str(entity.card)
    sent = await finish(rig, draft, "It is noon")
    (message,) = rig.fake.delivered
    assert (message.id, message.text, message.thread_id) == (sent.entry_id, "It is noon", draft.thread_id)
    assert not entity.streaming and entity.card["config"]["summary"] == {"content": "It is noon"}


async def test_without_the_scope_a_plain_card_is_patched(rig):
    rig.fake.errors["create_card"] = (99991672,)
    draft = await show(rig, "It is", await show(rig, "It"))
    assert texts(rig) == ["It is"]
    await finish(rig, draft, "It is noon")
    assert texts(rig) == ["It is noon"] and rig.fake.calls["create_card"] == 1


async def test_a_stream_that_timed_out_is_reported_and_can_still_become_the_reply(rig):
    draft = await show(rig, "It")
    rig.fake.cards[draft.handle["card_id"]].timed_out = True
    with pytest.raises(DraftExpired):
        await show(rig, "It is", draft)
    assert await finish(rig, replace(draft, sequence=9), "It is noon")
    assert texts(rig) == ["It is noon"]


async def test_a_reply_whose_markdown_lark_rejects_replaces_the_draft_unformatted(rig):
    draft = await show(rig, "It")
    await finish(rig, draft, FIVE_TABLES)
    assert texts(rig) == [FIVE_TABLES] and not rig.fake.cards[draft.handle["card_id"]].streaming


async def test_a_draft_whose_first_answer_was_lost_is_found_and_removed(rig):
    draft = rig.draft(rig.context.facts[0])
    rig.fake.faults.append("reset_after_accept")
    with pytest.raises(UnknownOutcome):
        await show(rig, "It", draft)
    draft = replace(draft, handle=await rig.adapter.drafter(draft).find(draft))
    assert texts(rig) == ["It"] and await finish(rig, draft, "It is noon") is None
    await rig.adapter.drafter(draft).clear(draft)
    assert not texts(rig)
