"""`connect` and `doctor` for DingTalk and WeCom."""

import json

import pytest

from tests.fakes.dingtalk import FakeDingTalk
from tests.fakes.wecom import FakeWeCom

pytestmark = pytest.mark.sqlite_only


@pytest.mark.parametrize(("kind", "field"), [(FakeDingTalk, "client_secret"), (FakeWeCom, "secret")])
async def test_connect_refuses_a_wrong_secret(wakeline, agent, kind, field):
    async with kind() as fake:
        config = json.dumps(fake.config() | {field: "not-the-secret"})
        error = await wakeline.refusal("connect", fake.adapter_id, "--config-file", "-", stdin=config)
    assert "refused the credentials" in error and "not-the-secret" not in error


async def test_doctor_names_dingtalks_missing_permission_and_leaves_wecom_connected(wakeline, admin, worker):
    async with FakeDingTalk() as dingtalk, FakeWeCom() as wecom:
        for fake in (dingtalk, wecom):
            await admin.bind(fake.adapter_id, fake.adapter_id, config=fake.config())
        await wecom.say("Hello")
        await worker.answer()
        dingtalk.scopes.remove("Card.Instance.Write")
        found = (await wakeline.run("doctor", "--json")).out
        assert "lacks the permission Card.Instance.Write" in found
        assert wecom.config()["bot_id"] in found and wecom.subscriptions == 1
