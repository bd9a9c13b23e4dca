"""A stored secret does not follow its config to another address."""

import pytest

from tests.fakes.slack import FakeSlack
from wakeline.errors import BadRequest
from wakeline.workspace.bindings.plugins import adapter_class
from wakeline.workspace.bindings.secret_addresses import require_secrets_again

NEW = {"api_url": "https://new.example"}
SLACK = {"bot_token": "b", "app_token": "a", "signing_secret": "s"}


@pytest.mark.parametrize(
    ("adapter", "stored", "changes", "needed"),
    [
        ("slack", SLACK, NEW, ["bot_token", "app_token"]),
        ("slack", SLACK, NEW | {"bot_token": "b"}, ["app_token"]),
        ("slack", SLACK, NEW | {"bot_token": "b", "app_token": None}, []),
        ("slack", SLACK, {"api_url": " https://slack.com/api/"}, []),
        ("slack", SLACK | NEW, {"api_url": None}, ["bot_token", "app_token"]),
        ("github", {"private_key": "k", "webhook_secret": "w"}, NEW, ["private_key"]),
        ("telegram", {"bot_token": "1:a"}, {"files_url": "https://new.example"}, ["bot_token"]),
        ("telegram", {"bot_token": "1:a"}, {"transport": "webhook"}, []),
        ("lark", {"app_secret": "a", "encrypt_key": "e", "domain": "lark"}, {"domain": "feishu"}, ["app_secret"]),
        ("teams", {"app_secret": "a", "client_state": "c"}, NEW, ["app_secret", "client_state"]),
        ("discord", {"bot_token": "b"}, NEW, ["bot_token"]),
        ("webhook", {"secret": "s"}, {"reply_url": "https://new.example"}, []),
    ],
)
def test_the_secrets_that_are_sent_must_be_given_again(adapter, stored, changes, needed):
    model = adapter_class(adapter).config_model
    if not needed:
        require_secrets_again(model, stored, changes)
        return
    with pytest.raises(BadRequest, match="give " + ", ".join(f"`config.{name}`" for name in needed) + " again"):
        require_secrets_again(model, stored, changes)


@pytest.mark.sqlite_only
async def test_neither_a_change_nor_a_check_sends_the_stored_token_elsewhere(admin, agent):
    path = "/api/v1/agents/agent/signal-bindings/team"
    async with FakeSlack() as first, FakeSlack() as second:
        await admin.bind("slack", "team", config=first.config())
        moved = {"config": {"api_url": second.config()["api_url"]}}
        for method, route, body in (("PATCH", path, moved), ("POST", f"{path}/check", moved | {"adapter": "slack"})):
            refused = await admin.call(method, route, body)
            assert refused.status == 400 and "`config.bot_token`" in refused.error["message"]
        saved = await admin.patch(path, {"config": second.config()})
        assert saved["signal_binding"]["config"]["api_url"] == moved["config"]["api_url"]
