"""The chat shows a reply while it is written."""

import asyncio

import pytest
from playwright.async_api import expect

from tests.server.console.test_chat import chat, say
from tests.support import drafts
from tests.support.waiting import until
from wakeline.adapters.web.adapter import WebAdapter

__all__ = ["chat"]

# Records how many copies of the reply's first words the page holds after each change.
_COUNT_COPIES = """words => {
  window.copies = new Set();
  const count = () => copies.add(document.getElementById("messages").textContent.split(words).length - 1);
  new MutationObserver(count).observe(document.body, {subtree: true, childList: true, characterData: true});
}"""


async def shows(tab, text):
    await expect(tab.locator("#draft-place .prose")).to_have_text(text)
    await expect(tab.locator("#draft-place")).to_be_visible()


@pytest.mark.sqlite_only
async def test_the_reply_grows_safely_and_is_replaced_without_a_gap_or_a_copy(chat, worker, monkeypatch):
    may_deliver, send = asyncio.Event(), WebAdapter.send

    async def slow_send(*arguments):
        await may_deliver.wait()
        return await send(*arguments)

    monkeypatch.setattr(WebAdapter, "send", slow_send)
    turn = await say(chat, worker, "Count them")
    await expect(chat.locator("#text")).to_have_value("")
    await chat.keyboard.type("and al")
    await worker.draft(turn.claimed, "There are **thr")
    await expect(chat.locator("#draft-place strong")).to_have_text("thr")
    await expect(chat.locator("#draft-place")).to_have_attribute("aria-live", "off")
    await chat.evaluate(_COUNT_COPIES, "There are")

    await worker.draft(turn.claimed, "There are **three** <img src=x onerror=alert(1)> [a](javascript:b) ok")
    await shows(chat, "There are three <img src=x onerror=alert(1)> [a](javascript:b) ok")
    await turn.finish("There are **four**.")
    await expect(chat.locator("#working")).to_have_count(0)
    may_deliver.set()
    await expect(chat.locator("#messages > .message strong")).to_have_text("four")
    await expect(chat.locator("#draft-place")).to_be_hidden()
    assert await chat.evaluate("[...copies]") == [1]
    await chat.keyboard.type("so")
    await expect(chat.locator("#text")).to_have_value("and also")


@pytest.mark.sqlite_only
async def test_a_draft_goes_when_it_is_withdrawn_retried_silent_or_stopped(chat, worker):
    async def shown_then_gone(claimed, ending):
        await worker.draft(claimed, "Let me see")
        await shows(chat, "Let me see")
        await ending()
        await expect(chat.locator("#draft-place")).to_be_hidden()

    first = (await say(chat, worker, "One")).claimed
    await shown_then_gone(first, lambda: worker.draft(first, ""))
    await shown_then_gone(first, lambda: worker.finish(first, status="interrupted", interruptedReason="crash"))
    retry = await worker.claim()
    await shown_then_gone(retry, lambda: worker.finish(retry))
    second = (await say(chat, worker, "Two")).claimed
    await shown_then_gone(second, chat.get_by_role("button", name="Stop").click)


@pytest.mark.sqlite_only
async def test_someone_who_has_scrolled_up_keeps_their_place(chat, worker):
    turn = await say(chat, worker, "Write a lot")
    lines = [f"Line {number}." for number in range(120)]
    await worker.draft(turn.claimed, "\n\n".join(lines[:60]))
    await expect(chat.get_by_text("Line 59.")).to_be_in_viewport()
    reading = chat.get_by_text("Line 20.")
    await reading.scroll_into_view_if_needed()
    place = (await reading.bounding_box())["y"]

    await worker.draft(turn.claimed, "\n\n".join(lines[:90]))
    await expect(chat.get_by_text("Line 89.")).to_be_attached()
    assert (await reading.bounding_box())["y"] == pytest.approx(place, abs=2)
    await turn.finish("\n\n".join(lines))
    await expect(chat.get_by_text("Line 119.")).to_be_attached()
    assert (await reading.bounding_box())["y"] == pytest.approx(place, abs=4)


@pytest.mark.sqlite_only
async def test_a_reloaded_a_reconnected_and_a_relayed_tab_catch_up(chat, worker):
    claimed = (await say(chat, worker, "Hello")).claimed
    await worker.draft(claimed, "First words")
    await chat.reload()
    await shows(chat, "First words")

    await chat.context.set_offline(True)
    await worker.draft(claimed, "First words, unheard")
    await chat.context.set_offline(False)
    await shows(chat, "First words, unheard")

    tabs = [chat, *[await chat.context.new_page() for _ in range(3)]]
    for tab in tabs[1:]:
        await tab.goto("/chat/agent")
        await shows(tab, "First words, unheard")
    await worker.draft(claimed, "For all tabs")
    for tab in tabs:
        await shows(tab, "For all tabs")


@pytest.mark.sqlite_only
async def test_another_conversations_draft_is_not_shown(chat, worker, admin):
    own = (await say(chat, worker, "Here")).claimed
    await admin.post("/api/v1/agents/agent/messages", {"text": "There", "conversation": "other"})
    await worker.draft(await worker.claim(), "For the other")
    await worker.draft(own, "For this one")
    await shows(chat, "For this one")


@pytest.mark.postgres_only
async def test_a_draft_sent_to_another_instance_shows(chat, worker, spawn_server):
    elsewhere = worker.agent.at((await spawn_server()).url)
    claimed = (await say(chat, worker, "Hello")).claimed

    # The instances may not have found each other yet, and each revision makes up for a lost one.
    async def arrived():
        await drafts.write(elsewhere, claimed, "From afar")
        return await chat.locator("#draft-place").is_visible()

    await until(arrived)
    await shows(chat, "From afar")
    await worker.finish(claimed, "From afar, whole")
    await expect(chat.locator(".message .prose")).to_have_text(["Hello", "From afar, whole"])
