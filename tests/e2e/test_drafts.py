"""Replies that grow in a chat. Whatever happens, the person ends with one whole answer and no draft."""

import asyncio
from dataclasses import replace

import pytest
from sqlalchemy import select, update

from tests.fakes.telegram import FakeTelegram
from tests.support.api import direct_message, message
from tests.support.drafts import ShakyDiscord, shows, write
from tests.support.processes import cli
from tests.support.turns import HeldTurn, shown
from tests.support.waiting import until
from wakeline.adapters.api import DraftExpired, DraftStopped, MessageDrafter
from wakeline.adapters.discord.adapter import DiscordAdapter
from wakeline.pipeline.drafts import adoption, live, writer
from wakeline.server.ops.recovery import recover
from wakeline.store.schema.drafts import drafts

pytestmark = pytest.mark.settings(outbox_backoff_s=0.01, turn_backoff_s=0.01)
sqlite_only = pytest.mark.sqlite_only


class Quick(MessageDrafter):
    """Discord's way without its pauses. A test gives it the traits of other providers."""

    def __init__(self):
        self.calls, self.errors = [], []
        self.interval_s = 0.02

    async def show(self, draft):
        self.calls.append(draft)
        if draft.handle and self.errors:
            raise self.errors.pop(0)
        return await super().show(draft)


class Chat:
    def __init__(self, site, fake, drafter, claimed):
        self.site, self.fake, self.drafter, self.claimed = site, fake, drafter, claimed

    async def write(self, text, **fields):
        return await write(self.site.agent, self.claimed, text, **fields)

    async def draft(self, text):
        await self.write(text)
        [message_id] = await shows(self.fake, text)
        await until(lambda: self.stored(drafts.c.handle_json == f'"{message_id}"'))
        return message_id

    def finish(self, text=None, **fields):
        return self.site.worker.finish(self.claimed, text, **fields)

    def stored(self, *where):
        return self.site.services.store.read(lambda reader: reader.all(select(drafts).where(*where)))

    async def ends_with(self, *texts):
        async def settled():
            return not await self.stored() and all(it["status"] == "sent" for it in await self.site.listed("outbox"))

        await until(settled)
        assert tuple(it.text for it in self.fake.delivered) == texts
        return [it.id for it in self.fake.delivered]


@pytest.fixture
async def chat(site, monkeypatch):
    drafter = Quick()

    def quick(adapter, draft):
        drafter._adapter = adapter
        return drafter

    monkeypatch.setattr(DiscordAdapter, "drafter", quick)
    monkeypatch.setattr(writer, "_FIRST_DRAFT_AGE", 0)
    monkeypatch.setattr(DiscordAdapter, "capabilities", replace(DiscordAdapter.capabilities, send_interval_s=0))
    monkeypatch.setattr(writer, "_SUBSTANTIAL_AGE", 0)
    # A loaded machine must not make a reply give up on its draft.
    monkeypatch.setattr(adoption, "_PATIENCE", 20_000)
    fake = await site.connect(ShakyDiscord(), settle_ms=0)
    await fake.say("hello")
    return Chat(site, fake, drafter, await site.worker.claim())


async def test_a_reply_grows_in_place_and_the_answer_takes_its_place(chat):
    assert chat.claimed["drafts"]
    first = await chat.draft("It is")
    await chat.write("It is **nearly")
    await shows(chat.fake, "It is **nearly**")
    assert "It is" not in str(await chat.stored())
    assert chat.drafter.calls[0].recipient_id == "200"
    await chat.finish("It is **nearly** noon.")
    assert await chat.ends_with("It is **nearly** noon.") == [first]
    assert [(it["id"], it["text"]) for it in await shown(chat.site.admin) if it["own"]] == [
        (first, "It is **nearly** noon.")
    ]
    assert not await chat.write("late")


@sqlite_only
async def test_telegram_edits_a_draft_in_a_group_and_takes_not_modified_for_success(site):
    fake = await site.connect(FakeTelegram(), sender_policy="anyone", settle_ms=0)
    await fake.say_in_group("@wake_bot hello")
    chat = Chat(site, fake, None, await site.worker.claim())
    first = await chat.draft("All of it")
    await chat.finish("All of it")
    assert await chat.ends_with("All of it") == [first]


@sqlite_only
async def test_only_the_newest_text_is_sent_and_a_late_update_loses(chat):
    await chat.draft("a")
    chat.fake.edit_faults.append(slow := asyncio.Event())
    await chat.write("a b")
    await until(lambda: chat.fake.edits)
    for text in ("a b c", "a b c d", "a b c d e"):
        await chat.write(text)
    await chat.write("stale", sequence=1)
    slow.set()
    await shows(chat.fake, "a b c d e")
    assert [it.text for it in chat.drafter.calls] == ["a", "a b", "a b c d e"]


@sqlite_only
async def test_a_split_reply_begins_in_the_draft(chat):
    first = await chat.draft("one")
    parts = ["one " * 399 + "one", "two " * 399 + "two"]
    await chat.finish("\n\n".join(parts))
    assert (await chat.ends_with(*parts))[0] == first


@sqlite_only
async def test_a_silent_turn_shows_nothing_of_its_word_and_leaves_nothing(chat):
    await chat.draft("Hm.")
    for text in ("Hm.\nNO", "Hm.\nNO_RE", "Hm.\nNO_REPLY"):
        await chat.write(text)
    await chat.finish("Hm.\nNO_REPLY")
    await chat.ends_with()
    assert {it.text for it in chat.drafter.calls} == {"Hm."}


async def test_a_retry_starts_a_new_draft_and_a_stop_clears_it(chat):
    await chat.draft("First try")
    await chat.finish(status="interrupted", interruptedReason="error")
    failed, chat.claimed = chat.claimed, await chat.site.worker.claim()
    await chat.draft("Second try")
    assert not await write(chat.site.agent, failed, "First try, still")
    await chat.finish(status="interrupted", interruptedReason="user")
    await chat.ends_with()


@sqlite_only
async def test_withdrawn_narration_goes_and_short_remarks_after_it_post_nothing(chat, monkeypatch):
    monkeypatch.setattr(writer, "_SUBSTANTIAL_AGE", 60_000)
    await chat.draft("Let me look.")
    await chat.write("")
    await shows(chat.fake)
    await chat.write("Now the tests.")
    await chat.write("")
    answer = "word " * 60 + "end"
    second = await chat.draft(answer)
    await chat.finish(answer)
    assert await chat.ends_with(answer) == [second]
    assert [it.text for it in chat.drafter.calls] == ["Let me look.", answer]


@sqlite_only
async def test_a_message_sent_in_mid_turn_stays_above_the_answer(chat):
    await chat.draft("Working")
    await HeldTurn(chat.site.worker, chat.claimed).post("messages", {"text": "By the way"})
    await shows(chat.fake, "By the way", "Working")
    await chat.finish("Worked")
    await chat.ends_with("By the way", "Worked")


@sqlite_only
async def test_no_progress_message_is_posted_below_a_draft(chat):
    await chat.draft("Working")
    await HeldTurn(chat.site.worker, chat.claimed).post("progress", {"text": "Reading"})
    assert not await chat.site.listed("outbox")


@sqlite_only
async def test_a_last_edit_that_landed_unanswered_is_repeated_and_not_posted_again(chat):
    first = await chat.draft("Once")
    chat.fake.edit_faults.append("reset_after_accept")
    await chat.finish("Once only")
    assert await chat.ends_with("Once only") == [first]


@sqlite_only
async def test_after_a_rate_limit_the_reply_waits_it_out_and_no_draft_does(chat):
    first = await chat.draft("a")
    chat.fake.retry_after_s = 0.5
    chat.fake.edit_faults.append("rate_limit")
    await chat.write("a b")
    [row] = await chat.stored()
    await until(lambda: chat.site.services.drafts.limited_until(row.channel_id))
    await chat.write("a b c")
    await chat.finish("a b c d")
    assert await chat.ends_with("a b c d") == [first]
    assert (chat.fake.edits, chat.fake.calls_while_limited) == (2, 0)


@sqlite_only
async def test_the_reply_neither_waits_for_a_hanging_update_nor_is_overwritten_by_it(chat, monkeypatch):
    monkeypatch.setattr(adoption, "_PATIENCE", 50)
    await chat.draft("a")
    chat.fake.edit_faults.append(hanging := asyncio.Event())
    await chat.write("a b")
    await until(lambda: chat.fake.edits)
    await chat.finish("a b c")
    await shows(chat.fake, "a b c")
    hanging.set()
    await chat.ends_with("a b c")


@sqlite_only
async def test_an_update_that_a_shutdown_cut_short_cannot_overwrite_the_reply(chat, monkeypatch):
    monkeypatch.setattr(live, "_DRAIN_S", 0.2)
    first = await chat.draft("a")
    chat.fake.edit_faults.append(hanging := asyncio.Event())
    await chat.write("a b")
    await until(lambda: chat.fake.edits)
    await chat.site.restart()
    await chat.finish("a b c")
    await shows(chat.fake, "a b c")
    hanging.set()
    assert await chat.ends_with("a b c") != [first]


@pytest.mark.settings(outbox_backoff_s=0.01, outbox_lease_s=1)
@pytest.mark.parametrize("answered", [True, False])
async def test_a_sender_that_lost_its_lease_cannot_have_the_reply_deleted(chat, monkeypatch, answered):
    """Its choice of a new message waits for the workspace's lock, while the next sender edits the draft."""
    store, unlocked, late = chat.site.services.store, asyncio.Event(), []
    write_now = store.write

    async def write_late(*arguments):
        await unlocked.wait()
        return await write_now(*arguments)

    def write_or_wait(workspace_id, operation, *arguments):
        if operation is not adoption.refuse_adoption:
            return write_now(workspace_id, operation, *arguments)
        late.append(asyncio.create_task(write_late(workspace_id, operation, *arguments)))
        return asyncio.shield(late[-1])

    monkeypatch.setattr(store, "write", write_or_wait)
    monkeypatch.setattr(adoption, "_PATIENCE", 50)
    first = await chat.draft("a")
    chat.fake.edit_faults.extend([hanging := asyncio.Event(), last_edit := asyncio.Event()])
    await chat.write("a b")
    await until(lambda: chat.fake.edits)
    await chat.finish("a b c")
    await until(lambda: late)
    hanging.set()
    await until(lambda: chat.fake.edits > 1)
    unlocked.set()
    await asyncio.wait(late)
    if answered:
        last_edit.set()
    assert await chat.ends_with("a b c") == [first]
    last_edit.set()


@sqlite_only
async def test_a_draft_that_became_the_reply_stays_though_another_sender_had_given_up_on_it(chat):
    first = await chat.draft("a")
    chat.fake.edit_faults.append(last_edit := asyncio.Event())
    await chat.finish("a b")
    await until(lambda: chat.fake.edits)
    [row] = await chat.stored()
    await chat.site.services.store.write(row.workspace_id, lambda tx: tx.run(update(drafts).values(adoptable=False)))
    last_edit.set()
    assert await chat.ends_with("a b") == [first]


@sqlite_only
async def test_a_draft_that_the_person_deleted_is_not_needed_for_the_answer(chat):
    del chat.fake.messages[await chat.draft("a")]
    chat.fake.delivered.clear()
    await chat.finish("a b")
    await chat.ends_with("a b")


@sqlite_only
async def test_a_first_post_with_an_unknown_outcome_is_found_and_cleared(chat):
    chat.fake.faults.append("reset_after_accept")
    await chat.write("Lost")
    await until(lambda: not chat.fake.faults)
    await chat.finish("Lost and found")
    await chat.ends_with("Lost and found")


async def test_after_a_restart_the_answer_is_written_into_the_stored_draft(chat):
    first = await chat.draft("Before")
    await chat.site.restart()
    await chat.site.agent.post(
        "/api/daemon/turn-advance", {**chat.claimed["ids"], "status": "ended", "reply": {"text": "After"}}
    )
    assert await chat.ends_with("After") == [first]


@sqlite_only
async def test_a_gateway_that_dies_before_it_stores_the_handle_leaves_no_orphan(chat):
    chat.fake.after_post = asyncio.Event()
    await chat.write("Before")
    await shows(chat.fake, "Before")
    await chat.site.restart()
    await chat.write("Before and after")
    await shows(chat.fake, "Before and after")
    await chat.finish("Whole")
    await chat.ends_with("Whole")


@sqlite_only
async def test_a_restore_leaves_alone_a_draft_that_may_have_become_the_answer(chat):
    await chat.draft("Perhaps the answer")
    await chat.site.restart()
    await recover(chat.site.services.store)
    await chat.ends_with("Perhaps the answer")


@sqlite_only
async def test_the_draft_of_a_dead_daemon_goes_with_its_attempt(chat):
    await chat.draft("Half")
    await chat.site.agent.post("/api/daemon/dead-connection", {"connectionUuid": chat.site.worker.uuid})
    await chat.ends_with()


@sqlite_only
@pytest.mark.parametrize("why", ["long", "mention"])
async def test_an_answer_that_should_notify_is_a_new_message(chat, monkeypatch, why):
    if why == "long":
        monkeypatch.setattr(adoption, "LONG_DRAFT", -1)
    first, answer = await chat.draft("Soon"), "Done" if why == "long" else "Over to <@200>"
    await chat.finish(answer)
    assert await chat.ends_with(answer) != [first]


@sqlite_only
@pytest.mark.parametrize("why", ["expired", "lifetime", "rewritten"])
async def test_a_stream_that_cannot_go_on_is_replaced(chat, why):
    chat.drafter.append_only = True
    first = await chat.draft("One")
    chat.drafter.errors += [DraftExpired("closed")] * (why == "expired")
    chat.drafter.lifetime_s = 0.001 if why == "lifetime" else None
    text = "Another" if why == "rewritten" else "One two"
    await chat.write(text)
    await until(lambda: first not in chat.fake.messages)
    chat.drafter.lifetime_s = None
    await shows(chat.fake, text)
    await chat.finish("The whole of it")
    await chat.ends_with("The whole of it")
    assert all(it.text.startswith(it.shown) for it in chat.drafter.calls)


@sqlite_only
async def test_a_fading_draft_is_refreshed(chat):
    chat.drafter.refresh_s = 0.02
    await chat.draft("Same")
    await until(lambda: len(chat.drafter.calls) >= 3)
    assert [(it.text, it.sequence) for it in chat.drafter.calls[:3]] == [("Same", 1), ("Same", 2), ("Same", 3)]


@sqlite_only
@pytest.mark.parametrize("how", ["refusal", "event"])
async def test_the_providers_own_stop_stops_the_turn(chat, how):
    await chat.draft("On")
    if how == "refusal":
        chat.drafter.errors.append(DraftStopped("stopped"))
        await chat.write("On and on")
    else:
        await chat.drafter._adapter.context.stop_draft(chat.drafter.calls[0].channel_id)
    await chat.site.worker.stream.data(command="interrupt")
    assert (await chat.finish("On and on and on"))["status"] == "interrupted"
    await chat.ends_with()


@sqlite_only
@pytest.mark.settings(ambient_quiet_s=0.01)
@pytest.mark.parametrize(
    ("rules", "fact", "wanted"),
    [
        ({}, direct_message, True),
        ({"streaming": False}, direct_message, False),
        ({"group_message_policy": "may_intervene"}, lambda: message(addressed=False), False),
        ({}, lambda: (it := message()) | {"channel": it["channel"] | {"public": True}}, False),
    ],
    ids=["default", "rule", "ambient", "public"],
)
async def test_where_drafts_are_wanted(site, rules, fact, wanted):
    await site.admin.bind(**rules)
    await site.admin.signal(fact())
    claimed, seen = await site.worker.claim(), []
    [workspace_id] = site.services.adapters._workspaces
    with site.services.drafts.subscribe(workspace_id, seen.append):
        assert not await write(await site.admin.add_agent("other"), claimed, "Forged")
        assert claimed["drafts"] == await write(site.agent, claimed, "It is *so") == wanted
        await site.worker.finish(claimed, "It is so")
    assert [(it.text, it.ended) for it in seen] == [("It is *so*", False), ("", True)] * wanted


@sqlite_only
async def test_a_real_daemon_streams_to_discord_and_the_cli_sets_the_rule(installed, spawn, tmp_path):
    process, admin = installed
    agent, go_on = await admin.add_agent(), tmp_path / "go-on"
    script = f"echo One; until [ -e {go_on} ]; do sleep 0.05; done; echo two"
    async with ShakyDiscord() as fake:
        await admin.bind("discord", "discord", config=fake.config())
        await spawn("daemon", "--no-containment", "--", "sh", "-c", script, url=admin.url, api_key=agent.key)
        await fake.say("hello")
        first = await shows(fake, "One")
        go_on.touch()
        assert await shows(fake, "One\ntwo") == first
        await cli("binding", "change", "agent", "discord", "--no-streaming", url=admin.url, api_key=admin.key)
        assert [it["streaming"] for it in (await admin.get("/api/v1/signal-bindings"))["signal_bindings"]] == [False]
        await process.stop()
