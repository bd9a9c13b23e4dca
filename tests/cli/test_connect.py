import json
import re

import pytest

from tests.fakes.github import FakeGitHub
from tests.fakes.providers import FAKES
from tests.fakes.slack import FakeSlack
from tests.fakes.telegram import FakeTelegram
from tests.support.terminal import in_terminal
from wakeline.cli.config_prompts import ConfigPrompts
from wakeline.workspace.bindings.plugins import ADAPTERS, adapter_class, declared

pytestmark = pytest.mark.sqlite_only


async def test_a_newcomer_at_a_terminal_gets_from_nothing_to_a_first_reply(wakeline, worker):
    async with FakeSlack("socket") as slack:
        config = slack.config()
        async with in_terminal("connect", "Slack", "--set", f"api_url={slack.url}/api", data=wakeline.data) as terminal:
            await terminal.sees('"socket_mode_enabled": true')
            await terminal.answer("Which way [1]:", "")
            await terminal.answer("\nbot_token:", config["bot_token"], hidden=True)
            await terminal.answer("\napp_token:", config["app_token"], hidden=True)
            await terminal.sees("Waiting for it")
            await slack.say(next(word for word in terminal.screen.decode().split() if word.startswith("wake-")))
            await terminal.sees("Paired with")
        assert config["bot_token"].encode() not in terminal.screen
        await slack.say("hello")
        await worker.answer("hi")
        assert (await slack.wait_for_delivered(2))[-1].text == "hi"


async def test_without_a_terminal_it_names_what_is_missing_and_saves_nothing_that_fails(wakeline, admin, agent):
    error = await wakeline.refusal("connect", "slack")
    assert "api.slack.com/apps" in error
    assert "`bot_token` (" in error
    assert "`app_token` (" in error
    assert "`header` (" in await wakeline.refusal("connect", "webhook", "--set", "auth=HMAC")
    assert "reply_url" in await wakeline.refusal("connect", "webhook", "--set", "replyurl=x")
    assert "installed are" in await wakeline.refusal("connect", "pigeon")
    async with FakeTelegram() as telegram:
        wrong = json.dumps(telegram.config() | {"bot_token": "1:not-the-token"})
        error = await wakeline.refusal("connect", "telegram", "--config-file", "-", stdin=wrong)
    assert "refused the credentials" in error
    assert "not-the-token" not in error
    assert len((await admin.get("/api/v1/signal-bindings"))["signal_bindings"]) == 1


@pytest.mark.parametrize("kind", [kind for kind in FAKES if kind.adapter_id != "webhook"], ids=lambda it: it.adapter_id)
async def test_what_it_prints_is_enough_to_pair(wakeline, admin, worker, kind):
    async with kind() as fake:
        printed = await wakeline.out("connect", fake.adapter_id, "--config-file", "-", stdin=json.dumps(fake.config()))
        fake.webhook_urls.update({door: url for url, door in re.findall(r"(http\S+/webhooks/v1/\S+/(\w+))", printed)})
        await fake.say(printed.split()[-1])
        assert "Paired" in (await fake.wait_for_delivered(1))[0].text
        await admin.outbox(1)


async def test_a_generated_secret_opens_the_door_and_connecting_again_keeps_it(wakeline, admin, agent):
    first = await wakeline.json("connect", "webhook", "--set", "auth=bearer", "--settle-ms", "7")
    url, secret = first["signal_binding"]["webhook_urls"]["events"], first["generated"]["secret"]
    assert url in first["check"]["next_steps"]
    assert first["pairing_code"] is None
    again = await wakeline.json("connect", "webhook", "--set", "thread=body.group")
    assert (again["generated"], again["signal_binding"]["settle_ms"]) == ({}, 7)
    assert (await admin.with_key(secret).call("POST", url, {"group": "a"})).status < 300


async def test_connecting_another_way_takes_the_first_ways_credentials_away(wakeline, agent):
    async with FakeGitHub() as github:
        await wakeline.out("connect", "github", "--config-file", "-", stdin=json.dumps(github.config()))
    async with FakeGitHub(as_app=True) as github:
        again = await wakeline.json("connect", "github", "--config-file", "-", stdin=json.dumps(github.config()))
    assert again["signal_binding"]["secrets_set"] == ["private_key", "webhook_secret"]


async def test_only_an_admin_of_the_workspace_can_check_a_binding(admin, agent, new_workspace):
    path = "/api/v1/agents/agent/signal-bindings/chat/check"
    callers = [admin, await admin.add_user(), agent, await new_workspace()]
    assert [(await caller.call("POST", path)).status for caller in callers] == [200, 403, 403, 404]


def test_what_each_way_asks_for_makes_a_valid_config():
    github = FakeGitHub()
    github.url, github.as_app = "", True
    guid = "00000000-0000-0000-0000-000000000000"
    answers = {"domain": "Lark", "app_id": guid, "tenant_id": guid, "private_key": github.config()["private_key"]}
    answers["homeserver"] = "matrix.b.test"
    answers |= {"address": "a@b.test", "imap_url": "imaps://b.test", "smtp_url": "smtps://b.test"}
    answers["phone_number_id"] = "1"
    for adapter in map(adapter_class, declared(ADAPTERS)):
        schema, ways = adapter.config_model.model_json_schema(), [vars(way) for way in adapter.ways]
        for way in adapter.ways:
            asked = {*schema.get("required", ()), *way.needs} - set(way.generates)
            given = {name: answers.get(name, "1:answer") for name in asked} | way.sets
            adapter.config_model.model_validate(ConfigPrompts(schema, ways, given, {}, asks=False).config())
