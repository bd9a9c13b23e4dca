"""An export of every adapter and preset shows no secret, and applying it changes nothing."""

import contextlib
import re

import pytest

from tests.fakes.providers import FAKES
from tests.support.processes import cli
from wakeline.workspace.bindings import configs
from wakeline.workspace.bindings.plugins import presets

pytestmark = pytest.mark.sqlite_only

TEXT = 'Say "はい" \\n \x7f\x1b[0m\u202e\r\n\t\'\'\'"""😀'
HOOK = {"secret": "whsec_bWFkZS11cC1zZWNyZXQtb2Ytc29tZS1sZW5ndGg=", "reply_url": "http://127.0.0.1:1/hooks/Hunter2x"}
RULES = {
    "enabled": False,
    "filters": {"cel": "true"},
    "max_age": 90.5,
    "approvers": ["007"],
    "timezone": "asia/tokyo",
    "sender_budgets": {"a.b@example.com": {"usd_per_day": 0.5}},
    "directories": {"*": "app", "example/widgets": "web"},
    "standing_orders": {"C1": TEXT},
}
# These two start real servers, of which an export needs nothing.
WITHOUT_SERVER = {
    "matrix": {"homeserver": "http://127.0.0.1:1", "access_token": "syt_made_up"},
    "email": {
        "address": "agent@example.com",
        "password": "made-up-password",
        "imap_url": "imap://127.0.0.1:1",
        "smtp_url": "smtp://127.0.0.1:1",
        "authserv_id": "example.com",
    },
}


@pytest.fixture
async def accounts():
    async with contextlib.AsyncExitStack() as stack:
        kinds = [kind for kind in FAKES if kind.adapter_id not in WITHOUT_SERVER]
        fakes = [await stack.enter_async_context(kind(kind.transports[0])) for kind in kinds]
        yield WITHOUT_SERVER | {fake.adapter_id: fake.config() for fake in fakes}


async def test_every_adapter_and_preset(accounts, server, admin, new_workspace):
    async def wakeline(client, *arguments, **settings):
        finished = await cli(*arguments, url=server.url, api_key=client.key, **settings)
        assert finished.status == 0, finished.err
        return finished.out

    await admin.add_agent()
    secrets = {}
    for name, config in (accounts | dict.fromkeys(presets(), HOOK)).items():
        await admin.bind(name, name, config=config, **RULES)
        own = HOOK if name in presets() else configs.secrets_of(configs.parse_config(name, config))
        secrets |= {f"AGENT_{name}_{field}".upper(): value for field, value in own.items() if field in config}
    await admin.post("/api/v1/agents/agent/messages", {"text": "This makes the web chat"})
    to_web_chat = {"binding": "web", "channel_id": "1"}
    await admin.post(
        "/api/v1/schedules", {"agent_uid": "agent", "prompt": TEXT, "cron": "@daily", "deliver_to": to_web_chat}
    )

    exported = await wakeline(admin, "export")
    assert [name for name, value in secrets.items() if value.strip().splitlines()[0] in exported] == []
    for variables in ({}, secrets):
        assert await wakeline(admin, "apply", "-", "--prune", stdin=exported, **variables) == "Nothing to change.\n"

    elsewhere = await new_workspace()
    secrets |= dict.fromkeys(re.findall(r"AGENT_WEBHOOK_REPLY_URL", exported), accounts["webhook"]["reply_url"])
    made = await wakeline(elsewhere, "apply", "-", stdin=exported, **secrets)
    assert [name for name, value in secrets.items() if value.strip().splitlines()[0] in made] == []
    assert await wakeline(elsewhere, "export") == exported
