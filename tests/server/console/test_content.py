import pytest
from playwright.async_api import expect

from tests.support.api import direct_message

pytestmark = pytest.mark.sqlite_only

MARKUP = "<img src=x onerror=alert(1)>"


async def test_a_channel_shows_every_part_as_text(page, admin, worker):
    words = iter(f"{MARKUP}{number}." for number in range(100))
    content = [
        {"type": "quote", "text": next(words), "author": next(words)},
        {"type": "forward", "author": next(words), "content": [{"type": "text", "text": next(words)}]},
        {"type": "table", "title": next(words), "rows": [[next(words), next(words)]]},
        {"type": "embed", "title": next(words), "url": next(words), "fields": [[next(words), next(words)]]},
        {"type": "code_location", "path": next(words), "line": 3, "hunk": next(words), "branch": next(words)},
        {"type": "file", "file": {"name": next(words), "ref": "r"}},
        {"type": "voice", "transcript": next(words)},
        {"type": "placeholder", "label": next(words)},
    ]
    await admin.signal(direct_message("", content=content))
    [channel] = (await admin.get("/api/v1/channels"))["channels"]
    await page.goto(f"/channels/{channel['uuid']}")
    shown = await page.locator(".message").inner_text()
    assert [number for number in range(17) if f"{MARKUP}{number}." not in shown] == []
    await expect(page.locator(".message td")).to_have_count(2)
    await expect(page.locator(".message img")).to_have_count(0)
    whole = await page.request.get(await page.get_by_role("link", name="Show all").get_attribute("href"))
    assert "forwarded message" in await whole.text()
