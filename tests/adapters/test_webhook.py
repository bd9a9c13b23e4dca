import base64
import hmac
import json
import time

import pytest
from pydantic import ValidationError

from tests.fakes.webhook import FakeWebhook, signed
from wakeline.adapters.api import Permanent
from wakeline.adapters.webhook import WebhookConfig
from wakeline.testing.rig import open_rig

SECRET = "plain secret"
ALERT = json.dumps({"groupKey": "disk", "status": "firing", "alerts": [{"labels": {"host": "db1"}}]}).encode()
DIGEST = hmac.digest(SECRET.encode(), ALERT, "sha256")
BEARER = {"Authorization": f"Bearer {SECRET}"}


@pytest.fixture
async def rig():
    async with open_rig(FakeWebhook()) as rig:
        yield rig


async def post(rig, body, headers):
    async with rig.context.http.post(rig.fake.webhook_urls["events"], data=body, headers=headers) as response:
        return response.status


async def entry_of(rig, body, headers=None):
    assert await post(rig, body, BEARER | (headers or {})) == 200
    return rig.context.facts[-1].entry


def stripe_header(body, at):
    digest = hmac.digest(b"whsec_stripe", f"{at}.".encode() + body, "sha256")
    return {"Stripe-Signature": f"t={at},v1={'0' * 64},v1={digest.hex()},v0=old"}


async def test_a_call_is_one_trusted_entry(rig):
    assert await post(rig, ALERT, signed(ALERT, "msg_1")) == 200
    [fact] = rig.context.facts
    assert (fact.source_event_id, fact.entry.id, fact.entry.thread_id) == ("msg_1", "msg_1", None)
    assert (fact.channel.kind, fact.channel.reply_mode) == ("webhook_endpoint", "entry")
    assert (fact.entry.text, fact.entry.data) == (ALERT.decode(), json.loads(ALERT))
    assert fact.entry.author.trusted


async def test_standard_auth_refuses_a_replay_and_a_changed_call(rig):
    for headers in (
        signed(ALERT, "msg_1", at=int(time.time()) - 600),
        signed(ALERT, "msg_1") | {"webhook-id": "msg_2"},
        signed(b"other", "msg_1"),
        signed(ALERT, "msg_1") | {"webhook-timestamp": "soon"},
        signed(ALERT, "msg_1") | {"webhook-signature": "v1,é"},
    ):
        assert await post(rig, ALERT, headers) == 401
    assert not rig.context.facts


@pytest.mark.parametrize(
    ("value", "status"), [(f"Bearer {SECRET}", 200), (f"bearer  {SECRET}", 200), (SECRET, 401), ("Bearer ", 401)]
)
async def test_bearer_auth(rig, value, status):
    await rig.start(auth="bearer", secret=f" {SECRET}\n")
    assert await post(rig, ALERT, {"Authorization": value}) == status


@pytest.mark.parametrize("prefix", ["", "sha256="])
@pytest.mark.parametrize("signature", [DIGEST.hex(), DIGEST.hex().upper(), base64.b64encode(DIGEST).decode()])
async def test_hmac_auth(rig, prefix, signature):
    await rig.start(auth="hmac", secret=SECRET, header="Sentry-Hook-Signature")
    assert await post(rig, ALERT, {"sentry-hook-signature": prefix + signature}) == 200
    assert await post(rig, ALERT + b" ", {"sentry-hook-signature": prefix + signature}) == 401
    assert await post(rig, ALERT, {"another-header": prefix + signature}) == 401


async def test_stripe_auth_and_its_event_id(rig):
    await rig.start(auth="stripe", secret="whsec_stripe")
    body, now = b'{"id": "evt_1", "type": "invoice.paid"}', int(time.time())
    for refused in (stripe_header(body, now - 600), stripe_header(b"{}", now), stripe_header(body, "9" * 400), {}):
        assert await post(rig, body, refused) == 401
    assert await post(rig, body, stripe_header(body, now)) == 200
    [fact] = rig.context.facts
    assert (fact.source_event_id, fact.entry.event) == ("evt_1", "invoice.paid")


@pytest.mark.parametrize(
    ("body", "text", "data"),
    [
        (b"disk full", "disk full", None),
        (b"", "", None),
        (b"a\xffb", "Yf9i", {"body_encoding": "base64", "body_size": 3}),
        (b"a\x00b", "YQBi", {"body_encoding": "base64", "body_size": 3}),
        ('{"disk": "é"}'.encode("utf-16"), '{"disk": "é"}', {"disk": "é"}),
        (b'\xef\xbb\xbf{"text": "hi"}', "hi", {"text": "hi"}),
        (b'{"text": 5}', '{"text": 5}', {"text": 5}),
        (b'{"text": "\\ud800"}', "\ufffd", {"text": "\ufffd"}),
        (b"[1]", "[1]", [1]),
    ],
)
async def test_any_body_gets_in(rig, body, text, data):
    await rig.start(auth="bearer", secret=SECRET, id="body.id", thread="body.key")
    entry = await entry_of(rig, body)
    assert (entry.text, entry.data, entry.thread_id) == (text, data, None)


@pytest.mark.parametrize("depth", [70, 800, 100_000])
async def test_a_deep_body_gets_in_as_text(rig, depth):
    await rig.start(auth="bearer", secret=SECRET, thread="body[0]")
    entry = await entry_of(rig, b"[" * depth + b"]" * depth)
    assert entry.data is None and len(entry.text) == 2 * depth


async def test_a_wide_body_keeps_its_data(rig):
    await rig.start(auth="bearer", secret=SECRET)
    assert (await entry_of(rig, json.dumps([{"a": []}] * 500).encode())).data == [{"a": []}] * 500


async def test_without_a_delivery_id_every_call_is_new(rig):
    await rig.start(auth="bearer", secret=SECRET, reply_url=None)
    assert (await entry_of(rig, ALERT)).id != (await entry_of(rig, ALERT)).id
    assert (await entry_of(rig, ALERT, {"Idempotency-Key": "k1"})).id == "k1"
    fact = rig.context.facts[0]
    assert fact.channel.reply_mode == "none"
    with pytest.raises(Permanent, match="reply_url"):
        await rig.adapter.send(rig.answer(fact, text="Nowhere to go"))


async def test_expressions_name_the_call_and_its_session(rig):
    await rig.start(auth="bearer", secret=SECRET, id="[body.groupKey, body.status]", thread='headers["x-team"]')
    entry = await entry_of(rig, ALERT, {"X-Team": "ops", "webhook-id": "unused"})
    assert (entry.id, entry.thread_id) == ('["disk", "firing"]', "ops")
    assert (await entry_of(rig, b"{}", {"webhook-id": "fallback"})).id == "fallback"


async def test_long_ids_are_digested_and_stay_apart(rig):
    await rig.start(auth="bearer", secret=SECRET, id="body", thread="body")
    first, again, other = [await entry_of(rig, b"x" * 5000 + end) for end in (b"a", b"a", b"b")]
    assert first.id == again.id == first.thread_id != other.id


@pytest.mark.parametrize(
    ("config", "cause"),
    [
        ({"secret": "not base64!"}, "whsec_"),
        ({"secret": " ", "auth": "bearer"}, "empty"),
        ({"auth": "hmac"}, "header"),
        ({"id": "body.("}, "id"),
        ({"thread": "payload.key"}, "body.id"),
        ({"id": "(" * 5000}, "500 characters"),
        ({"id": "(" * 499}, "id"),
        ({"reply_url": "example.test/replies"}, "http"),
    ],
)
def test_a_bad_config_names_its_cause(config, cause):
    with pytest.raises(ValidationError, match=cause):
        WebhookConfig.model_validate({"secret": "whsec_c2VjcmV0"} | config)


async def test_a_reply_has_the_shape_of_the_contract(rig):
    fact = await rig.converse()
    await rig.adapter.send(rig.answer(fact, text="Done", thread_id="disk"))
    data = {"operation": "reply", "channel_id": "events", "thread_id": "disk", "text": "Done"}
    assert rig.fake.replies == [{"type": "reply", "data": data | {"reply_to_entry_id": fact.entry.id}}]
