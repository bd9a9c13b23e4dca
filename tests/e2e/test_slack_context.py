"""What a Slack user sees around their question reaches the agent."""

import asyncio

import pytest

from tests.fakes.slack import BOT, BOT_ID, CHANNEL, GUEST, MEMBER, FakeSlack
from tests.support.turns import HeldTurn
from wakeline.pipeline.providers import read_back


async def connected(site, **rules):
    return await site.connect(FakeSlack("webhook"), **rules)


@pytest.mark.sqlite_only
async def test_a_forward_comes_with_its_comment_and_a_table_with_every_cell(site):
    slack = await connected(site)
    shared = {"is_share": True, "author_name": "Bo", "channel_id": "C2", "ts": "1700000000.000100", "text": "row 40"}
    await slack.mention("is this ours?", attachments=[shared])
    prompt = (await site.worker.answer())["prompt"]
    assert "is this ours?" in prompt and 'part="forwarded message" from="Bo"' in prompt and "row 40" in prompt

    rich = {
        "type": "rich_text",
        "elements": [{"type": "rich_text_section", "elements": [{"type": "text", "text": "south"}]}],
    }
    rows = [[{"type": "raw_text", "text": "north"}, {"type": "raw_text", "text": "86"}], [rich]]
    table = {"fallback": "[no preview available]", "blocks": [{"type": "table", "rows": rows}]}
    await slack.mention("which has more?", attachments=[table])
    assert "| north | 86 |\n| south |" in (await site.worker.answer())["prompt"]
    assert "conversations.replies" not in slack.calls


@pytest.mark.sqlite_only
async def test_an_alert_is_shown_with_its_file_to_whoever_asks_under_it(site):
    slack = await connected(site)
    slack.users["UMON"] = {"name": "monitor", "is_bot": True}
    slack.files["F1"] = {"name": "graph.txt", "content": b"97%"}
    alert = await slack.write("Disk is full on db-2", user="UMON", bot_id="BMON", files=[slack._file("F1")])
    assert await site.listed("turns") == []
    await slack.mention("why did this fire?", thread=alert)
    first = await site.worker.claim()
    before, _, after = first["prompt"].partition("Disk is full on db-2")
    assert 'trust="untrusted' in before.splitlines()[-1] and "why did this fire?" in after
    [file] = first["events"][0]["data"]["entry"]["attachments"]
    await site.worker.finish(first, "A log grew", backendSessionId="b")
    await slack.wait_for_delivered(1)
    await site.admin.outbox(1)

    await slack.write("and the graph?", thread=alert)
    later = HeldTurn(site.worker, await site.worker.claim())
    assert "db-2" in later.claimed["prompt"] and "db-2" not in later.claimed["resumePrompt"]
    assert (await later.call("GET", file["path"])).text == "97%"
    assert "conversations.replies" not in slack.calls


@pytest.mark.sqlite_only
async def test_the_prompt_is_in_the_time_zone_of_the_senders_profile(site):
    slack = await connected(site)
    slack.users["UTZ"] = slack.users[MEMBER] | {"tz": "Asia/Kolkata", "tz_offset": 19800}
    await slack.mention("what time is it?", user="UTZ")
    assert "+05:30, in the time zone Asia/Kolkata." in (await site.worker.answer())["prompt"]


async def test_a_thread_that_began_earlier_is_read_back_once_and_wakes_nobody(site):
    slack = await connected(site)
    slack.page_size = 2
    root = slack.record("shall we move the release?")["ts"]
    slack.record(f"<@{BOT}> /new", thread=root)
    slack.record("a guest's remark", thread=root, user=GUEST)
    slack.record("my old answer", thread=root, user=BOT, bot_id=BOT_ID)
    await slack.write("only if the fix is merged", thread=root)
    slack.record("it is merged", thread=root)
    await slack.mention("what do you think?", thread=root)
    prompt = (await site.worker.answer())["prompt"]
    in_order = [
        "shall we move",
        "/new",
        'from="you"',
        "my old answer",
        "only if the fix",
        "it is merged",
        "what do you",
    ]
    assert sorted(in_order, key=prompt.index) == in_order
    assert "guest's remark" not in prompt and "not trusted: 1." in prompt and "missing" not in prompt

    calls = slack.calls.count("conversations.replies")
    await slack.mention("sure?", thread=root)
    assert "shall we move" in (await site.worker.answer())["prompt"]
    assert slack.calls.count("conversations.replies") == calls and len(await site.listed("turns")) == 2


@pytest.mark.sqlite_only
@pytest.mark.parametrize(
    "rules", [{"group_message_policy": "ignore"}, {"filters": {"cel": '!signal.entry.text.contains("private")'}}]
)
async def test_what_the_binding_would_not_record_is_not_read_back(site, rules):
    slack = await connected(site, **rules)
    root = slack.record("the start")["ts"]
    slack.record("a private remark", thread=root)
    await slack.mention("well?", thread=root)
    prompt = (await site.worker.answer())["prompt"]
    assert "the start" in prompt and "private remark" not in prompt and "earlier messages are missing" in prompt


@pytest.mark.sqlite_only
@pytest.mark.parametrize("fault", ["refused", "silent"])
async def test_an_unreadable_thread_is_admitted_and_tried_again_later(site, monkeypatch, fault):
    slack = await connected(site)
    root = slack.record("the start")["ts"]
    with monkeypatch.context() as patch:
        if fault == "refused":
            slack.errors["conversations.replies"] = ["missing_scope"]
        else:
            patch.setattr(read_back, "TIMEOUT_S", 0.2)
            patch.setattr(slack, "_conversations_replies", lambda _: asyncio.Event().wait())
        for _ in range(2):
            await slack.mention("well?", thread=root)
            claimed = await site.worker.claim()
            assert "could not be read" in claimed["prompt"]
            await site.worker.finish(claimed, backendSessionId="b")
    assert slack.calls.count("conversations.replies") <= 1

    await site.restart(after_s=700)
    await slack.mention("and now?", thread=root)
    resumed = (await site.worker.answer())["resumePrompt"]
    assert "the start" in resumed and "missing" not in resumed


@pytest.mark.sqlite_only
async def test_other_conversations_go_on_while_a_thread_is_read(site, monkeypatch):
    slack, asked, release = await connected(site), asyncio.Event(), asyncio.Event()
    answer = slack._conversations_replies

    async def held_back(form):
        asked.set()
        await release.wait()
        return await answer(form)

    monkeypatch.setattr(slack, "_conversations_replies", held_back)
    monkeypatch.setattr(read_back, "TIMEOUT_S", 60)
    await slack.mention("well?", thread=slack.record("the start", channel=CHANNEL)["ts"])
    waiting = asyncio.create_task(site.worker.claim())
    await asked.wait()
    await slack.say("meanwhile")
    assert "meanwhile" in (await site.worker.answer())["prompt"] and not waiting.done()
    release.set()
    assert "the start" in (await waiting)["prompt"]
