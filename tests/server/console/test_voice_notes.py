"""Follows docs/how-to/transcribe-voice-notes.md with `wakeline up`, a contained agent and a browser."""

import pytest
from playwright.async_api import expect

from tests.fakes.transcription_api import KEY, FakeTranscriptionApi
from tests.support.speech import spoken, whisper_tiny

pytestmark = pytest.mark.sqlite_only


async def reply_to_recording(up, new_browser, audio):
    tab = await new_browser(timezone_id="Asia/Tokyo")
    await tab.goto((await up.wait_for(r"http\S+/sign-in/\S+"))[0])
    await tab.get_by_label("Attach files").set_input_files({"name": "a.ogg", "mimeType": "audio/ogg", "buffer": audio})
    await tab.get_by_role("button", name="Send").click()
    reply = tab.locator(".message:has(.avatar.agent):not(#draft) .prose")
    await expect(reply).to_contain_text("Transcript:", timeout=120_000)
    return tab, await reply.inner_text()


async def test_faster_whisper_hears_a_recording_and_the_browser_gives_its_zone(spawn, options, new_browser, tmp_path):
    (work := tmp_path / "work").mkdir()
    up = await spawn("up", "--cwd", f"work={work}", "--voice-model", whisper_tiny(), "--", "cat", **options)
    tab, prompt = await reply_to_recording(up, new_browser, spoken("Please send me the report tomorrow morning."))
    assert "report tomorrow morning" in prompt.lower() and "in the time zone Asia/Tokyo" in prompt
    await expect(tab.locator("blockquote", has_text="Voice note").first).to_contain_text("tomorrow morning")

    await tab.goto(tab.url.partition("/chat")[0] + "/settings")
    await tab.get_by_label("Time zone").fill("new york")
    await tab.get_by_role("button", name="Set time zone").click()
    await expect(tab.get_by_label("Time zone")).to_have_value("America/New_York")


async def test_an_endpoint_hears_a_recording_and_the_agent_cannot_read_its_key(spawn, options, new_browser, tmp_path):
    (work := tmp_path / "work").mkdir()
    agent = ("sh", "-c", "grep Transcript:; { env; cat /proc/$PPID/environ; } | grep -ac sk-made; true")
    async with FakeTranscriptionApi().serving() as api:
        arguments = ("--cwd", f"work={work}", "--voice-url", api.url, "--", *agent)
        up = await spawn("up", *arguments, voice_api_key=f"{KEY}\n", **options)
        _, reply = await reply_to_recording(up, new_browser, b"hello")
    assert reply.split() == ["Transcript:", "hello", "0"]
