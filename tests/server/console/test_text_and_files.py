"""Text, files and phones work as in the tools that people already use."""

import pytest
from playwright.async_api import expect

from tests.server.console.test_chat import chat, say

__all__ = ["chat"]

pytestmark = pytest.mark.sqlite_only

_HAND_OVER = """(target, [how, names]) => {
  const files = new DataTransfer();
  for (const name of names) files.items.add(new File([name], name));
  const options = {bubbles: true, cancelable: true, clipboardData: files, dataTransfer: files};
  target.dispatchEvent(how === "paste" ? new ClipboardEvent(how, options) : new DragEvent(how, options));
}"""
_OUT_OF_VIEW = """() => [...document.querySelectorAll("#main :is(a, button, select, textarea, h1, h2)")]
  .filter((it) => it.checkVisibility() && it.getBoundingClientRect().right > innerWidth).map((it) => it.textContent)"""


async def test_a_chat_message_is_shown_as_it_was_typed(chat, worker):
    typed = "2 * 3 * 4 is _not_ __init__\n    indented\n# no heading"
    await say(chat, worker, typed)
    await expect(chat.locator(".message .prose")).to_be_visible()
    assert await chat.locator(".message .prose").inner_text() == typed


async def test_the_board_links_bare_addresses_and_shows_check_boxes(admin, page, task):
    text = "See https://example.com/a_b_c.\n\n- [ ] Draft\n- [x] Outline"
    await admin.patch(f"/api/tasks/{task['uuid']}", {"description": text})
    await page.goto(f"/tasks/{task['uuid']}")
    await expect(page.locator("#item a")).to_have_attribute("href", "https://example.com/a_b_c")
    assert [await box.is_checked() for box in await page.locator("#item").get_by_role("checkbox").all()] == [
        False,
        True,
    ]


async def test_a_message_sent_from_an_older_page_is_shown(chat, visitor):
    for number in range(51):
        await visitor.submit("/chat/agent/files", text=f"No. {number}")
    await chat.get_by_role("link", name="Older").click()
    await chat.wait_for_url("/chat/agent?cursor=*")
    await chat.locator("#text").fill("The newest")
    await chat.keyboard.press("Enter")
    await expect(chat.locator(".message", has_text="The newest")).to_be_in_viewport()


async def test_files_are_pasted_dropped_and_removed_and_too_many_are_named_as_the_cause(chat, worker):
    await chat.locator("#text").evaluate(_HAND_OVER, ["paste", ["pasted.png"]])
    await chat.locator("#transcript").evaluate(_HAND_OVER, ["drop", [f"{number}.log" for number in range(10)]])
    await chat.get_by_role("button", name="Send").click()
    await expect(chat.get_by_role("alert")).to_have_text("A message can have at most 10 files. Remove some.")

    await chat.get_by_role("button", name="Remove 9.log").click()
    turn = await say(chat, worker, "Read these")
    [entry] = (await turn.get("conversation"))["entries"]
    assert [file["name"] for file in entry["attachments"]] == ["pasted.png", *(f"{number}.log" for number in range(9))]


async def test_the_board_is_read_and_used_on_a_phone(admin, browse_as, project, task):
    await admin.patch(f"/api/tasks/{task['uuid']}", {"title": "A title that goes on " * 8, "status": "closed"})
    phone = await browse_as(admin, viewport={"width": 390, "height": 844}, has_touch=True, is_mobile=True)
    await phone.goto(f"/projects/{project['uuid']}")
    assert await phone.evaluate(_OUT_OF_VIEW) == []
    await phone.locator(".task").tap()
    await phone.wait_for_url("/tasks/*")
    assert await phone.evaluate(_OUT_OF_VIEW) == []
    await phone.get_by_label("Status").select_option("open")
    await phone.locator("#comment").fill("From the train")
    await phone.get_by_role("button", name="Comment").tap()
    await expect(phone.locator(".message")).to_contain_text("From the train")
    assert (await admin.get(f"/api/tasks/{task['uuid']}"))["status"] == "open"
