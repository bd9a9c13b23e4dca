"""What reaches the real server apart from plain messages: button presses, Graph notifications and a GitHub App's."""

import pytest

from tests.fakes import slack, teams
from tests.fakes.dingtalk import FakeDingTalk
from tests.fakes.discord import FakeDiscord
from tests.fakes.github import FakeGitHub
from tests.fakes.lark import FakeLark
from tests.fakes.slack import FakeSlack
from tests.fakes.teams import FakeTeams
from tests.fakes.telegram import FakeTelegram
from tests.support.waiting import until
from tests.support.worker import texts

PRESSES = {
    "slack-webhook": (FakeSlack, lambda fake, card: fake.press(card, "Later", channel=slack.DM)),
    "slack-socket": (FakeSlack, lambda fake, card: fake.press(card, "Later", channel=slack.DM)),
    "telegram-polling": (FakeTelegram, lambda fake, _: fake.press(1)),
    "telegram-webhook": (FakeTelegram, lambda fake, _: fake.press(1)),
    "discord-gateway": (FakeDiscord, lambda fake, _: fake.dispatch("INTERACTION_CREATE", fake.interaction(1))),
    "discord-gateway-door": (FakeDiscord, lambda fake, _: fake.knock(fake.interaction(1))),
    "teams-webhook": (FakeTeams, lambda fake, card: fake.press(card, "Later")),
    "dingtalk-stream": (FakeDingTalk, lambda fake, card: fake.press(card, "Later")),
    "lark-socket": (FakeLark, lambda fake, card: fake.press(card, "Later")),
    "lark-webhook": (FakeLark, lambda fake, card: fake.press(card, "Later")),
}


@pytest.mark.sqlite_only
@pytest.mark.parametrize("way", PRESSES)
async def test_a_press_answers_the_waiting_turn_and_the_card_shows_the_answer(site, way):
    kind, press = PRESSES[way]
    fake = await site.connect(kind(way.split("-")[1]), sender_policy="anyone")
    await fake.say("hello")
    turn = site.agent.with_key((await site.worker.claim())["turnToken"])
    question = await turn.post("/api/v1/turn/questions", {"text": "Ship it?", "options": ["Now", "Later"]})
    await site.admin.outbox(1)
    [card] = fake.delivered
    assert "Later" not in card.text
    await press(fake, card.id)
    assert (await turn.get(f"/api/v1/turn/questions/{question['uuid']}", wait=30))["answer"] == "Later"
    await until(lambda: "Later" in card.text)


async def test_a_message_that_only_graph_brings_is_answered_in_its_thread(site):
    fake = await site.connect(FakeTeams())
    binding = "/api/v1/agents/agent/signal-bindings/teams"
    await site.admin.patch(binding, {"config": {"graph_resources": teams.CHANNEL_MESSAGES}})
    await until(lambda: fake.subscriptions)
    mention = {"mentioned": {"application": {"id": teams.APP_ID}, "user": None}}
    change = fake.graph_change("2", '<p><at id="0">Wake Bot</at> hello</p>', root_id="1", mentions=[mention])
    assert await fake.notify(change) == 202
    await fake.deliver(fake.mention("hello", id="2", root_id="1"))
    assert texts(await site.worker.answer("hi")) == ["@WakeBot hello"]
    [reply] = await fake.wait_for_delivered(1)
    assert (reply.channel_id, reply.thread_id, reply.text) == (teams.CHANNEL, "1", "hi")
    assert len(await site.listed("turns")) == 1


async def test_a_github_app_answers_with_an_installations_token(site):
    fake = await site.connect(FakeGitHub(as_app=True))
    await fake.say("hello")
    await site.worker.answer("hi")
    assert [comment.text for comment in await fake.wait_for_delivered(1)] == ["hi"]
    assert fake.installation_tokens
