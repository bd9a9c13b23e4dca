import re
import runpy
from pathlib import Path

import pytest
from playwright.async_api import expect
from pydantic import BaseModel, Field, ValidationError

from wakeline.errors import describe_problems
from wakeline.i18n import msg
from wakeline.server.console import rendering
from wakeline.server.console.languages import LANGUAGES, LOCALES, label, translate_message
from wakeline.workspace.bindings.plugins import ADAPTERS, adapter_class, declared

pytestmark = pytest.mark.sqlite_only


def untranslated(messages):
    return sorted(message for message in messages if translate_message("ja", message) == message)


@pytest.fixture(scope="module")
def script():
    return runpy.run_path(str(Path(__file__).parents[3] / "scripts" / "translations"))


@pytest.mark.parametrize("language", LANGUAGES.keys() - {"en"})
def test_the_catalogue_has_every_text_and_no_other(script, language):
    problems = script["problems"](script["extract"](), script["read"](language))
    assert not problems, "Run scripts/translations; see docs/how-to/translate-the-console.md"


def test_no_refusal_is_an_f_string(script):
    assert not script["f_strings"]()


def test_the_script_finds_what_is_missing_stale_or_mismatched(script):
    texts = {(None, text) for text in ("New", "Empty", "{n} left", "Good {n}")}
    known = {"Empty": "", "{n} left": "残り {m}", "Good {n}": "良い {n}", "Gone": "なし"}
    assert script["problems"](texts, {(None, text): it for text, it in known.items()}) == [
        "missing: 'Empty'",
        "missing: 'New'",
        "placeholders differ: '{n} left'",
        "stale: 'Gone'",
    ]


def test_the_script_adds_one_translation_and_changes_nothing_else(script, tmp_path, monkeypatch):
    texts = script["read"]("ja").keys()
    whole = (LOCALES / "ja.po").read_text("utf-8")
    without = whole.replace('msgid "Settings"\nmsgstr "設定"\n', 'msgid "Gone"\nmsgstr "なし"\n')
    assert without != whole
    (tmp_path / "ja.po").write_text(without, "utf-8")
    monkeypatch.setitem(script["main"].__globals__, "LOCALES", tmp_path)
    monkeypatch.setitem(script["main"].__globals__, "extract", lambda: set(texts))
    assert not script["main"](["Settings", "設定"])
    assert (tmp_path / "ja.po").read_text("utf-8") == whole


def test_no_template_has_words_outside_a_translation():
    words = set()
    for path in LOCALES.parent.rglob("*.html"):
        html = re.sub(r"\{\{.*?\}\}|\{%.*?%\}|\{#.*?#\}", " ", path.read_text(), flags=re.DOTALL)
        for text in re.findall(r"<(?:h\d|p|a|th|dt|button|span|small|summary|option)\b[^>]*>([^<]*)", html):
            words.update(re.findall(r"[A-Za-z]+", text))
        words.update(re.findall(r'(?:aria-label|placeholder|title|hx-confirm)="\s*([A-Za-z]+)', html))
    assert not words


def test_japanese_has_every_adapter_s_guide():
    guides = {adapter_class(name).setup_guide("Agent") for name in declared(ADAPTERS)} - {""}
    assert len(guides) == len(declared(ADAPTERS)) - 1
    assert not untranslated(guides)


def test_each_problem_of_a_validation_is_translated():
    class Form(BaseModel):
        name: str = Field(max_length=2)
        age: int

    with pytest.raises(ValidationError) as raised:
        Form(name="abc")
    message = describe_problems(raised.value.errors())
    assert message == "`name`: String should have at most 2 characters; `age`: Field required"
    assert translate_message("ja", message) == "`name`: 2 文字以下にしてください; `age`: 必須です"


async def test_no_page_shows_a_message_of_the_server_in_english(scene, visitor, monkeypatch):
    shown, words = set(), set()
    monkeypatch.setitem(rendering._environment("ja").filters, "message", lambda text: shown.add(text) or text)
    monkeypatch.setitem(rendering._environment("ja").filters, "label", lambda word: words.add(word) or word)
    visitor.headers["Accept-Language"] = "ja"
    rendering._environment("ja").cache.clear()
    for path in scene.pages:
        assert '<html lang="ja"' in await visitor.text(path)
    rendering._environment("ja").cache.clear()
    assert len(shown) > 10
    assert not untranslated(shown - {""})
    assert [word for word in words if label("ja", word) == label("en", word)] == []


async def test_every_notification_of_the_board_is_translated(admin, project, visitor):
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
    visitor.headers["Accept-Language"] = "ja"
    inbox = await visitor.text("/inbox")
    assert "Member さんがアイデア「I」の担当になりました" in inbox
    assert not [note["message"] for note in notes if note["message"] in inbox]


@pytest.mark.settings(turn_attempts=1)
async def test_a_notice_on_the_board_is_translated_and_stays_english_in_the_api(admin, worker, task, visitor):
    await admin.patch(f"/api/tasks/{task['uuid']}", {"assignee": {"type": "agent", "uuid": worker.agent.uuid}})
    await worker.finish(await worker.claim(), status="interrupted", interruptedReason="error")
    visitor.headers["Accept-Language"] = "ja"
    for path in (f"/tasks/{task['uuid']}", "/inbox"):
        assert "1 回試しましたが完了できませんでした" in await visitor.text(path)
    [comment] = (await admin.get("/api/comments", targetType="task", targetUuid=task["uuid"]))["comments"]
    assert comment["content"].startswith("I could not finish this")


def test_a_user_s_words_pass_through_a_translation_untouched():
    names = {"who": "{n}", "title": "Done {title}", "old_status": "to_verify", "status": "done"}
    message = msg("{who} moved the task “{title}” from {old_status} to {status}", **names)
    assert message == "{n} moved the task “Done {title}” from to_verify to done"
    assert (
        translate_message("ja", message) == "{n} さんがタスク「Done {title}」を「確認待ち」から「完了」に移動しました"
    )
    assert translate_message("ja", "Something new") == "Something new"
    assert translate_message("ja", "Done") == "Done"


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


@pytest.mark.settings(turn_attempts=1)
async def test_a_dead_turn_is_reported_in_japanese_and_stays_english_in_the_api(admin, worker, browse_as):
    page = await browse_as(admin, locale="ja-JP")
    await page.goto("/chat/agent")
    await page.locator("form.composer textarea").fill("Hello")
    await page.keyboard.press("Enter")
    await worker.finish(await worker.claim(), status="interrupted", interruptedReason="crash", detail="Broken {tries}")
    await expect(page.get_by_role("main")).to_contain_text("1 回試しましたが完了できませんでした")

    await page.goto("/inbox")
    await expect(page.get_by_role("main")).to_contain_text("1 回失敗したため断念しました。最後の原因: Broken {tries}")
    [note] = (await admin.get("/api/notifications"))["notifications"]
    assert note["message"] == "A turn failed 1 times and was given up. Last cause: Broken {tries}"
