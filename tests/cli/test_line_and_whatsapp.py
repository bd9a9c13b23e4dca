"""Follows the set-up in the guides of LINE and WhatsApp, as far as a gateway on loopback can."""

import json

import pytest

from tests.fakes.line import FakeLine
from tests.fakes.whatsapp import FakeWhatsApp

pytestmark = pytest.mark.sqlite_only


async def test_whatsapp_is_connected_with_a_generated_verify_token_and_only_the_right_secret(wakeline, agent):
    connect = ("connect", "whatsapp", "--config-file", "-")
    async with FakeWhatsApp() as fake:
        config = {name: value for name, value in fake.config().items() if name != "verify_token"}
        assert "`app_secret` is not" in await wakeline.refusal(*connect, stdin=json.dumps(config | {"app_secret": "x"}))
        made = await wakeline.json(*connect, stdin=json.dumps(config))
        fake.webhook_urls = made["signal_binding"]["webhook_urls"]
        assert (await fake.verify(made["generated"]["verify_token"]))[0] == 200


async def test_doctor_shows_what_each_provider_reports(wakeline, admin, agent):
    async with FakeLine() as line, FakeWhatsApp() as whatsapp:
        for fake in (line, whatsapp):
            await admin.bind(fake.adapter_id, fake.adapter_id, config=fake.config())
        line.used = line.quota
        blocked = {"can_send_message": "BLOCKED", "errors": [{"error_description": "The account is locked."}]}
        whatsapp.number["health_status"]["entities"].append(blocked)
        found = (await wakeline.run("doctor", "--json")).out
    assert "LINE messages are used up" in found and "The account is locked." in found
