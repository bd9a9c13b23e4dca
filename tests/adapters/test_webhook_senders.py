"""Calls signed as each sender in the guide signs them."""

import base64
import hmac
import json
import time
from datetime import UTC, datetime

import pytest

from tests.fakes.webhook import SECRET, FakeWebhook, signed
from wakeline.testing.rig import open_rig

BODY = json.dumps({"id": "top", "event_id": "flat", "event": {"id": "nested"}}).encode()
OTHER = "0" * 64


def mac(key, prefix="", algorithm="sha256"):
    return hmac.digest(key.encode(), prefix.encode() + BODY, algorithm)


def b64(digest):
    return base64.b64encode(digest).decode()


def calls(key, at):
    """By sender: the config, the headers, and the delivery's id."""
    plain, dotted, colon = mac(key).hex(), mac(key, f"{at}.").hex(), mac(key, f"{at}:").hex()
    sha1, iso = mac(key, algorithm="sha1").hex(), datetime.fromtimestamp(at, UTC).strftime("%Y-%m-%dT%H:%M:%SZ")

    def signature(header, value, delivery=None, id_header=None, more=None, **config):
        headers = {header: value} | ({id_header: delivery} if id_header else {}) | (more or {})
        return {"auth": "hmac", "header": header, **config}, headers, delivery

    svix = signed(BODY, "msg_1", key=base64.b64decode(key.removeprefix("whsec_")), at=at)
    svix["webhook-signature"] = f"v1,{b64(bytes(32))} {svix['webhook-signature']}"
    svix = {name.replace("webhook", "svix"): value for name, value in svix.items()}
    grafana = "X-Grafana-Alerting-Signature"
    return {
        "timed Svix": ({}, svix | {"webhook-id": "unsigned"}, "msg_1"),
        "GitLab": ({"auth": "bearer"}, {"X-Gitlab-Token": key, "Idempotency-Key": "d"}, "d"),
        "Basic": ({"auth": "bearer"}, {"Authorization": f"Basic {b64(f'any:{key}'.encode())}"}, None),
        "own header": ({"auth": "bearer", "header": "X-Api-Key"}, {"x-api-key": key}, None),
        "GitHub": signature("X-Hub-Signature-256", f"sha256={plain}", "d", "X-GitHub-Delivery"),
        "Gitea": signature("X-Gitea-Signature", plain, "d", "X-Gitea-Delivery"),
        "Jira": signature("X-Hub-Signature", f"sha256={plain}", "d", "X-Atlassian-Webhook-Identifier"),
        "Intercom": signature("X-Hub-Signature", f"sha1={sha1}"),
        "Grafana": signature(grafana, plain),
        "timed Grafana": signature(grafana, colon, more={"X-Time": str(at)}, timestamp_header="X-Time"),
        "Sentry": signature("Sentry-Hook-Signature", plain, "d", "Request-ID"),
        "PagerDuty": signature("X-PagerDuty-Signature", f"v1={OTHER}, v1={plain},v1={OTHER}", "nested"),
        "Linear": signature("Linear-Signature", plain, "d", "Linear-Delivery"),
        "Shopify": signature("X-Shopify-Hmac-Sha256", b64(mac(key)), "d", "X-Shopify-Webhook-Id"),
        "CircleCI": signature("CircleCI-Signature", f"v1={plain},v2=newer", "top"),
        "Vercel": signature("X-Vercel-Signature", sha1, "top"),
        "timed Buildkite": signature("X-Buildkite-Signature", f"timestamp={at},signature={dotted}"),
        "timed Calendly": signature("Calendly-Webhook-Signature", f"t={at},v1={dotted}"),
        "timed Tailscale": signature("Tailscale-Webhook-Signature", f"t={at},v1={dotted}"),
        "timed Paddle": signature("Paddle-Signature", f"ts={at};h1={OTHER};h1={colon}", "flat"),
        "timed Zendesk": signature(
            *("X-Zendesk-Webhook-Signature", b64(mac(key, iso)), "d", "X-Zendesk-Webhook-Invocation-Id"),
            more={"X-Zendesk-Webhook-Signature-Timestamp": iso},
        ),
    }


@pytest.mark.parametrize("sender", calls(SECRET, 0))
async def test_a_sender_s_call_is_accepted_only_with_the_secret_and_in_time(sender):
    now = int(time.time())
    config, headers, delivery = calls(SECRET, now)[sender]
    async with open_rig(FakeWebhook()) as rig:
        await rig.start(**config)

        async def post(headers):
            async with rig.context.http.post(rig.fake.webhook_urls["events"], data=BODY, headers=headers) as response:
                return response.status

        assert await post({}) == 401
        assert await post(calls("whsec_b3RoZXI=", now)[sender][1]) == 401
        if sender.startswith("timed"):
            assert await post(calls(SECRET, now - 600)[sender][1]) == 401
        assert not rig.context.facts
        assert [await post(headers | {"X-Gitlab-Event": "Push Hook"}) for _ in range(2)] == [200, 200]
        first, second = (fact.source_event_id for fact in rig.context.facts)
        assert (first if first == second else None) == delivery
        assert rig.context.facts[0].entry.event == "Push Hook"
