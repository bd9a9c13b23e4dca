import re

import pytest
from playwright.async_api import expect

from tests.server.console import wording
from wakeline.server.console import rendering
from wakeline.server.console.languages import catalogue, translate_message

pytestmark = pytest.mark.sqlite_only


def untranslated(messages):
    return sorted(message for message in messages if translate_message("ja", message) == message)


def test_japanese_has_every_text_and_no_other():
    assert catalogue("ja").keys() == wording.texts()


def test_no_template_has_words_outside_a_translation():
    words = set()
    for path in (wording.SOURCE / "server" / "console").rglob("*.html"):
        html = re.sub(r"\{\{.*?\}\}|\{%.*?%\}|\{#.*?#\}", " ", path.read_text(), flags=re.DOTALL)
        for text in re.findall(r"<(?:h\d|p|a|th|dt|button|span|small|summary|option)\b[^>]*>([^<]*)", html):
            words.update(re.findall(r"[A-Za-z]+", text))
        words.update(re.findall(r'(?:aria-label|placeholder|title|hx-confirm)="\s*([A-Za-z]+)', html))
    assert not words


@pytest.mark.parametrize("table", ["texts", "messages"])
def test_a_translation_keeps_its_gaps_and_its_code(table):
    def gaps(text):
        return sorted(re.findall(r"\{\w+\}", text)), text.count("`") % 2

    assert not [text for text, translated in catalogue("ja", table).items() if gaps(text) != gaps(translated)]


def test_japanese_has_the_console_s_refusals_and_the_reasons_of_the_trace():
    files = (
        "server/console/pages/*.py",
        "server/console/sections.py",
        "server/console/config_forms.py",
        "workspace/identity/passwords.py",
    )
    sentences = wording.sentences_in(
        *files, "workspace/identity/sign_in.py", "pipeline/inbound/decide.py", "pipeline/inbound/receipts.py"
    )
    assert "The sender is blocked" in sentences
    assert not untranslated(sentences)


def test_japanese_has_every_adapter_s_fields_and_guide():
    assert not untranslated(wording.adapter_messages())


async def test_no_page_shows_a_message_of_the_server_in_english(scene, visitor, monkeypatch):
    shown = set()
    monkeypatch.setitem(rendering._environment("ja").filters, "message", lambda text: shown.add(text) or text)
    visitor.headers["Accept-Language"] = "ja"
    rendering._environment("ja").cache.clear()
    for path in scene.pages:
        assert '<html lang="ja"' in await visitor.text(path)
    rendering._environment("ja").cache.clear()
    assert len(shown) > 10
    assert not untranslated(shown - {""})


async def test_every_notification_of_the_board_is_translated(admin, project):
    member, home = await admin.add_user(), f"/api/projects/{project['uuid']}"
    mine = {"title": "T", "assignee": {"type": "user", "uuid": member.uuid}}
    mention = f"@[Member](user:{member.uuid})"
    task = (await admin.post(f"{home}/tasks", mine | {"description": mention}))["uuid"]
    for who, status in ((member, "in_progress"), (member, "to_verify"), (admin, "done"), (admin, "in_progress")):
        await who.patch(f"/api/tasks/{task}", {"status": status})
    for content in ("Plain", mention):
        await admin.post("/api/comments", {"targetType": "task", "targetUuid": task, "content": content})
    await member.post(f"/api/ideas/{(await admin.post(f'{home}/ideas', {'title': 'I'}))['uuid']}/claim")
    proposal = (await member.post(f"{home}/proposals", {"title": "P"}))["uuid"]
    for verdict in ("reject", "approve"):
        await member.post(f"/api/proposals/{proposal}/submit")
        await admin.post(f"/api/proposals/{proposal}/{verdict}")

    notes = [note for who in (admin, member) for note in (await who.get("/api/notifications"))["notifications"]]
    assert len({note["action"] for note in notes}) == 11
    assert not untranslated(note["message"] for note in notes)


def test_a_user_s_words_pass_through_a_translation_untouched():
    message = "{n} moved the task “Done {title}” from to_verify to done"
    assert (
        translate_message("ja", message) == "{n} さんがタスク「Done {title}」を「確認待ち」から「完了」に移動しました"
    )
    assert translate_message("ja", "Something new") == "Something new"


@pytest.mark.parametrize(("accepted", "language"), [("ja-JP,en;q=0.8", "ja"), ("de, JA", "ja"), ("fr", "en")])
async def test_the_browser_s_language_is_the_default(stranger, accepted, language):
    stranger.headers["Accept-Language"] = accepted
    assert f'<html lang="{language}"' in await stranger.text("/sign-in")


async def test_the_settings_change_the_language_and_the_theme(page):
    await page.goto("/settings")
    await page.get_by_label("Language").select_option("ja")
    await expect(page.get_by_role("heading", level=1)).to_have_text("設定")
    await expect(page.locator("body")).to_have_css("background-color", "rgb(255, 255, 255)")
    await page.get_by_label("テーマ").select_option("dark")
    await expect(page.locator("body")).to_have_css("background-color", "rgb(19, 20, 23)")
