"""A progress message keeps its Stop button through edits. Slack's is tested with its streams."""

import pytest

from tests.fakes.discord import FakeDiscord
from tests.fakes.lark import FakeLark
from tests.fakes.teams import FakeTeams
from tests.fakes.telegram import FakeTelegram
from tests.support.drafts import shows
from tests.support.turns import HeldTurn
from tests.support.waiting import until
from wakeline.pipeline.turns import progress

pytestmark = pytest.mark.sqlite_only


def press_in_telegram(fake, message_id):
    edit = next(fields for method, fields in reversed(fake.calls) if method == "editMessageText")
    assert edit["reply_markup"]["inline_keyboard"][0][0]["text"] == "Stop"
    return fake.press(0)


PRESSES = {
    FakeDiscord: lambda fake, message_id: fake.dispatch("INTERACTION_CREATE", fake.interaction(0)),
    FakeLark: lambda fake, message_id: fake.press(message_id, "Stop"),
    FakeTeams: lambda fake, message_id: fake.press(message_id, "Stop"),
    FakeTelegram: press_in_telegram,
}


@pytest.mark.parametrize("provider", PRESSES, ids=lambda provider: provider.adapter_id)
async def test_stop_works_after_an_edit_and_the_progress_goes(site, provider, monkeypatch):
    monkeypatch.setattr(progress, "_BETWEEN_EDITS", 50)
    fake = await site.connect(provider(), settle_ms=0, sender_policy="anyone")
    await fake.say("go")
    turn = HeldTurn(site.worker, await site.worker.claim())
    for text in ("First", "Second"):
        await turn.post("progress", {"text": text})
        await until(lambda: fake.delivered and text in fake.delivered[0].text)  # noqa: B023
    await PRESSES[provider](fake, fake.delivered[0].id)
    await until(lambda: len(fake.delivered) == 2)
    await turn.finish(status="interrupted", interruptedReason="user")
    # Only Discord's fake writes in a group, where the notice names who pressed.
    await shows(fake, "Stopped by `Ada`." if provider is FakeDiscord else "Stopped.")
