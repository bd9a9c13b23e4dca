"""Calls as the senders that have presets make them, by their documentation."""

import hmac
import json
import time
import uuid

SECRET = "a-made-up-secret"


def alert(instance="db-2", status="firing", start="2027-01-02T10:00:00.123456789Z", name="DiskFull", summary="Full"):
    labels = {"alertname": name, "severity": "critical", "instance": instance}
    link = "https://prometheus.example/graph?g0.expr=up"
    return {
        "status": status,
        "labels": labels,
        "annotations": {"summary": summary},
        "startsAt": start,
        "generatorURL": link,
        "fingerprint": f"{name}-{instance}",
    }


def group(*alerts):
    common = dict(set.intersection(*(set(it["labels"].items()) for it in alerts)))
    return {
        "version": "4",
        "groupKey": f'{{}}:{{alertname="{common["alertname"]}"}}',
        "status": "firing" if any(it["status"] == "firing" for it in alerts) else "resolved",
        "receiver": "wakeline",
        "commonLabels": common,
        "commonAnnotations": {},
        "alerts": list(alerts),
    }


def sentry_issue(action):
    issue = {
        "id": "1170820242",
        "shortId": "SHOP-7",
        "title": "KeyError: 'cart'",
        "web_url": "https://sentry.example/7",
    }
    return {"action": action, "data": {"issue": issue}}


def pagerduty(event_type, status, at="2027-01-02T10:00:00.000Z"):
    incident = {"id": "PX1", "type": "incident", "number": 2, "status": status, "title": "Checkout is down"}
    return {"event": {"id": str(uuid.uuid4()), "event_type": event_type, "occurred_at": at, "data": incident}}


def gitlab(kind, **attributes):
    return {"object_kind": kind, "project": {"path_with_namespace": "acme/shop"}, "object_attributes": attributes}


def linear_issue(action, state, state_type):
    issue = {"id": "i-1", "identifier": "ENG-4", "title": "Slow search", "state": {"name": state, "type": state_type}}
    return {"action": action, "type": "Issue", "createdAt": "2027-01-02T10:00:00.000Z", "data": issue}


def stripe(event_type, **fields):
    return {"id": f"evt_{uuid.uuid4().hex}", "type": event_type, "data": {"object": fields}}


def call(sender, payload, secret=SECRET, delivery=None):
    """Returns the body and the headers."""
    body, now, delivery = json.dumps(payload).encode(), int(time.time()), delivery or uuid.uuid4().hex

    def mac(prefix=""):
        return hmac.digest(secret.encode(), prefix.encode() + body, "sha256").hex()

    headers = {
        "alertmanager": {"Authorization": f"Bearer {secret}"},
        "grafana": {"X-Grafana-Alerting-Signature": mac()},
        "sentry": {"Sentry-Hook-Signature": mac(), "Sentry-Hook-Resource": "issue", "Request-ID": uuid.uuid4().hex},
        "pagerduty": {"X-PagerDuty-Signature": f"v1={mac()}"},
        "gitlab": {"X-Gitlab-Token": secret, "Idempotency-Key": delivery},
        "linear": {"Linear-Signature": mac(), "Linear-Delivery": delivery},
        "stripe": {"Stripe-Signature": f"t={now},v1={mac(f'{now}.')}"},
    }
    return body, headers[sender] | {"Content-Type": "application/json"}
