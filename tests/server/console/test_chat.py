import re
from pathlib import Path

import pytest
from playwright.async_api import expect

from tests.support.turns import HeldTurn
from tests.support.worker import texts

pytestmark = pytest.mark.sqlite_only


@pytest.fixture
async def chat(page, worker):
    await page.goto("/chat/agent")
    return page


async def say(chat, worker, text):
    await chat.get_by_label("Message", exact=True).fill(text)
    await chat.keyboard.press("Enter")
    return HeldTurn(worker, await worker.claim())


async def test_a_newcomer_is_one_click_from_a_first_reply(spawn, options, new_browser):
    up = await spawn("up", **options)
    tab = await new_browser()
    await tab.goto((await up.wait_for(r"http\S+/sign-in/\S+"))[0])
    await tab.get_by_role("button", name="Say hello").click()
    await expect(tab.locator(".message:has(.avatar.agent) .prose")).to_contain_text("Hello!")


async def test_a_reply_is_markdown_and_progress_comes_and_goes(chat, worker):
    turn = await say(chat, worker, "Count them")
    assert texts(turn.claimed) == ["Count them"]
    await expect(chat.locator("#working")).to_contain_text("Working")
    await expect(chat.locator("#text")).to_have_value("")
    await turn.post("progress", {"text": "Reading the ledger"})
    await expect(chat.locator(".message.aside")).to_contain_text("Reading the ledger")

    await turn.finish("There are **three**.")
    await expect(chat.locator(".prose strong")).to_have_text("three")
    await expect(chat.locator(".message.aside, #working")).to_have_count(0)
    await expect(chat.locator("#text")).to_be_focused()


async def test_an_approval_is_answered_with_a_click(chat, worker):
    turn = await say(chat, worker, "Deploy")
    card = await turn.post(
        "questions", {"text": "Run `make deploy`?", "options": ["Allow", "Deny"], "kind": "approval"}
    )
    await chat.get_by_role("button", name="Deny").click()
    assert (await turn.get(f"questions/{card['uuid']}", wait=30))["answer"] == "Deny"
    await expect(chat.get_by_role("button", name="Allow")).to_have_count(0)


async def test_files_go_both_ways(chat, worker):
    await chat.get_by_label("Attach files").set_input_files(
        {"name": "表.csv", "mimeType": "text/csv", "buffer": b"a,b"}
    )
    await expect(chat.locator(".chosen-files")).to_have_text("表.csv")
    turn = await say(chat, worker, "Read this")
    await expect(chat.locator(".chosen-files")).to_be_empty()
    [entry] = (await turn.get("conversation"))["entries"]
    assert (await turn.call("GET", f"attachments/{entry['uuid']}/0")).text == "a,b"

    await turn.call("POST", "files", params={"name": "report.html"}, data=b"<b>done</b>")
    async with chat.expect_download() as started:
        await chat.get_by_role("link", name="report.html").click()
    assert Path(await (await started.value).path()).read_bytes() == b"<b>done</b>"


async def test_stop_interrupts_the_running_turn(chat, worker):
    turn = await say(chat, worker, "Take your time")
    await expect(chat.locator("#working")).to_contain_text("Working")
    await chat.get_by_role("button", name="Stop").click()
    assert (await worker.stream.data(command="interrupt"))["turnUuid"] == turn.uuid
    await turn.finish(status="interrupted", interruptedReason="user")
    await expect(chat.locator("#working")).to_have_count(0)


async def test_stop_on_an_outdated_page_spares_the_next_turn(chat, worker):
    first = await say(chat, worker, "One")
    await expect(chat.locator("#working")).to_contain_text("Working")
    target = await chat.locator("#working form").get_attribute("hx-post")
    await first.finish("Done")
    await say(chat, worker, "Two")
    assert await chat.evaluate("async target => (await fetch(target, {method: 'POST'})).status", target) == 204
    assert (await worker.heartbeat())["stop"] == []


async def test_shift_enter_and_an_input_method_s_enter_do_not_send(chat, worker):
    await chat.locator("#text").fill("一")
    await chat.locator("#text").dispatch_event("keydown", {"key": "Enter", "isComposing": True})
    await chat.keyboard.press("Shift+Enter")
    await chat.keyboard.type("two\n")
    assert texts(await worker.claim()) == ["一\ntwo"]


@pytest.mark.settings(max_attachment_bytes=2000)
async def test_a_refused_message_stays_in_the_box_and_says_why(chat):
    await chat.get_by_label("Attach files").set_input_files({"name": "big", "mimeType": "a/b", "buffer": b"x" * 3000})
    await chat.locator("#text").fill("Keep me")
    await chat.get_by_role("button", name="Send").click()
    await expect(chat.get_by_role("alert")).to_contain_text("WAKELINE_MAX_ATTACHMENT_BYTES")
    await expect(chat.locator("#text")).to_have_value("Keep me")


async def test_a_member_sees_only_their_own_conversation(admin, agent, visitor, visit_as):
    member = await visit_as(await admin.add_user())
    await visitor.submit("/chat/agent/files", text="The admin's secret")
    await member.submit("/chat/agent/files", text="The member's question")
    shown = await member.text("/chat/agent")
    assert "question" in shown
    assert "s secret" not in shown
    assert "No daemon is running" in shown


async def test_a_very_long_message_is_cut_short_with_a_link_to_all_of_it(admin, agent, visitor, visit_as):
    text = "word " * 10_000 + "<b>The end</b>"
    await visitor.submit("/chat/agent/files", text=text)
    shown = await visitor.text("/chat/agent")
    assert "The end" not in shown
    link = re.search(r'href="(/entries/[^"]+)"', shown)[1]
    whole = await visitor.open(link)
    assert (whole.text, whole.headers["Content-Type"]) == (text, "text/plain; charset=utf-8")
    assert (await (await visit_as(await admin.add_user())).open(link)).status == 404
