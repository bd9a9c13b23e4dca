import random
import re
import sqlite3
from contextlib import closing
from html import unescape
from urllib.parse import urlencode

import pytest
from playwright.async_api import expect
from sqlalchemy import select

from tests.support.api import about, direct_message, message
from tests.support.search import found, indexed
from wakeline.store.schema.search import search_documents


@pytest.fixture
def find(server, admin, visitor):
    async def search(words, area="", who=visitor):
        await indexed(server)
        return await found(who, words, area)

    return search


def documents(server):
    return server.services.store.read(lambda reader: {row.source_id for row in reader.all(select(search_documents))})


async def test_words_are_found_by_their_start_in_any_case_and_script(admin, agent, find):
    english, japanese = "The Déploiement of cart.py hit a rate-limit", "東京都でサーバーの障害が起きました"
    apart, korean = "東京と京都 rate the limit", "서버에서 오류가 발생했습니다"
    for text in (english, japanese, apart, korean):
        await admin.signal(message(text))
    expected = {
        "DEPLOIEMENT": [english],
        "dépl  cart.py": [english],
        "ｃａｒｔ": [english],
        "rate limit": [apart, english],
        '"rate limit"': [english],
        "東京": [apart, japanese],
        "東京都": [japanese],
        "障害 ｻｰﾊﾞｰ": [japanese],
        "害": [japanese],
        "오류": [korean],
        **{nothing: [] for nothing in ("ploiement", "carts", "cart 東京", "", "*", "' OR \" NEAR( :* & !", "\0")},
    }
    assert {words: await find(words, "conversations") for words in expected} == expected


async def test_everyone_finds_only_what_they_may_see(admin, agent, task, visitor, visit_as, new_workspace, find):
    member, outsider = await visit_as(await admin.add_user()), await visit_as(await new_workspace())
    await visitor.submit("/chat/agent/files", text="notes of the admin")
    await member.submit("/chat/agent/files", text="notes of the member")
    await admin.signal(message("notes in a channel", channel="board", event_id="notes-1"))
    assert await find("notes", "conversations") == ["notes in a channel", "notes of the member", "notes of the admin"]
    assert await find("notes", "board") == ["Write the notes"]
    assert "notes-1 u1" in await find("notes", "trace")
    for area in ("", "trace"):
        assert await find("notes", area, member) == ["notes of the member", "Write the notes"]
        assert await find("notes", area, outsider) == []


async def test_an_edit_is_followed_and_a_removal_takes_the_message_and_its_copies_out_at_once(
    server, admin, agent, find
):
    await admin.signal(message("the password is swordfish", id="m1"))
    await admin.signal(message("the password is marlinspike", id="m1"))
    await admin.signal(message("Really?", reply_to_id="m1", content=[{"type": "quote", "text": "is marlinspike"}]))
    assert (await find("swordfish"), len(await find("marlinspike"))) == ([], 2)

    [channel] = (await admin.get("/api/v1/channels"))["channels"]
    _, original = (await admin.get(f"/api/v1/channels/{channel['uuid']}/entries"))["entries"]
    assert original["uuid"] in await documents(server)
    await admin.signal(about("entry_removed", "m1"))
    assert original["uuid"] not in await documents(server)
    assert (await find("marlinspike"), len(await find("really"))) == ([], 1)


async def test_the_board_is_followed_through_edits_and_deletions(server, admin, project, task, find):
    note = {"targetType": "task", "targetUuid": task["uuid"], "content": f"@[Admin](user:{admin.uuid}) launch soon"}
    comment = await admin.post("/api/comments", note)
    assert await find("launch") == ["@Admin launch soon", "Launch"]
    await admin.patch(f"/api/tasks/{task['uuid']}", {"description": "Before the launch"})
    await admin.patch(f"/api/comments/{comment['uuid']}", {"content": "Never mind"})
    assert await find("launch") == ["Write the notes Before the launch", "Launch"]
    assert await find("mind") == ["Never mind"]
    await admin.delete(f"/api/projects/{project['uuid']}")
    assert await documents(server) == set()


@pytest.mark.settings(turn_attempts=1)
async def test_the_trace_is_found_by_ids_reasons_and_errors(admin, worker, slack, find):
    await admin.bind(filters={"cel": '!signal.entry.text.contains("private")'})
    await admin.signal(message("a private remark", event_id="delivery-7f3a"))
    await admin.signal(direct_message())
    await worker.finish(await worker.claim(), status="interrupted", interruptedReason="error", detail="KeyError: cart")
    await admin.bind(name="alerts", deliver_to={"binding": "provider", "channel_id": "CMISSPELT"})
    await admin.signal(message(), "alerts")
    await worker.answer("Lost")
    [failed] = await admin.outbox(1, "failed")
    assert await find("delivery-7f3a", "trace") == ["delivery-7f3a u1 The binding's filter did not match"]
    assert await find("remark") == []
    assert await find("keyerror", "trace") == ["KeyError: cart"]
    assert await find("channel_not_found", "trace") == [failed["error"]]


async def test_pages_hold_every_match_once_and_the_longest_text_is_indexed(server, admin, project, visitor, find):
    letters = random.Random(1).choices([chr(code) for code in range(0x4E00, 0x9FFF)], k=150_000)
    await admin.post(f"/api/projects/{project['uuid']}/documents", {"title": "Long", "content": "".join(letters)})
    for number in range(45):
        await admin.post(f"/api/projects/{project['uuid']}/ideas", {"title": f"Step {number}"})
    [excerpt] = await find("".join(letters[90_000:90_005]))
    assert len(excerpt) < 230

    seen, link = [], "?" + urlencode({"q": "step"})
    while link:
        shown = await visitor.text(f"/search{link}")
        seen += re.findall(r"<mark>Step</mark> (\d+)", shown)
        link = unescape(next(iter(re.findall(r'href="([^"]+)">Older', shown)), ""))
    assert seen == [str(number) for number in reversed(range(45))]


@pytest.mark.sqlite_only
async def test_the_index_holds_no_word(server, admin, agent, find):
    await admin.signal(message("swordfish"))
    assert await find("swordfish") == ["swordfish"]
    with closing(sqlite3.connect(server.services.store.database.path)) as database:
        stored = [database.execute(f"SELECT * FROM search_{it}").fetchall() for it in ("documents", "index_data")]
        database.execute("INSERT INTO search_index (search_index, rank) VALUES ('integrity-check', 1)")
    assert "swo" not in repr(stored)


@pytest.mark.sqlite_only
async def test_a_search_by_keyboard_opens_the_message_in_its_conversation_and_in_the_trace(server, admin, agent, page):
    await admin.signal(message("The refund is <b>late</b>", addressed=False))
    for _ in range(60):
        await admin.signal(message("Chatter", addressed=False))
    await indexed(server)
    await page.goto("/projects")
    await page.keyboard.press("/")
    await expect(page.get_by_role("searchbox")).to_be_focused()
    await page.keyboard.type("refund\n")
    await expect(page.locator("#hits p")).to_have_text("The refund is <b>late</b>")
    await expect(page.locator("#hits mark")).to_have_text("refund")
    await page.locator("#hits a").press("Enter")
    await expect(page.locator(".message:target")).to_contain_text("The refund")
    await expect(page.locator(".message:target")).to_be_in_viewport()

    await page.goto("/trace")
    await page.get_by_role("searchbox").fill("refund")
    await page.keyboard.press("Enter")
    await page.locator("#hits a").click()
    await expect(page.locator("#verdict")).to_contain_text("It did not wake the agent")
