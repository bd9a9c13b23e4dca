"""What each preset makes of its sender's events."""

import pytest

from tests.fakes.preset_senders import alert, gitlab, group, linear_issue, pagerduty, sentry_issue, stripe
from wakeline.adapters.webhook import WebhookConfig
from wakeline.adapters.webhook.preset_events import read_event
from wakeline.adapters.webhook.presets import PRESETS

GROUP = '{}:{alertname="DiskFull"}'
NOTE = {"incident": {"id": "PX1", "summary": "Checkout is down"}, "id": "N1", "content": "On it"}
METRIC = {"metric_alert": {"id": "4", "alert_rule": {"name": "Too many errors"}}}
EVENTS = [
    ("alertmanager", group(alert()), GROUP, "firing", "Firing: DiskFull (critical) on db-2: Full"),
    ("alertmanager", group(alert(), alert("db-3")), GROUP, "firing", "Firing: 2 alerts, DiskFull (critical): Full"),
    ("grafana", group(alert(status="resolved")), GROUP, "resolved", "Resolved: DiskFull (critical) on db-2: Full"),
    ("sentry", sentry_issue("created"), "issue 1170820242", "firing", "Issue created: KeyError: 'cart' (SHOP-7)"),
    (
        *("sentry", {"action": "triggered", "data": {"event": {"issue_id": 1170820242, "title": "Oops"}}}),
        *("issue 1170820242", "firing", "Error: Oops"),
    ),
    ("sentry", {"action": "resolved", "data": METRIC}, "metric alert 4", "resolved", "Alert resolved: Too many errors"),
    (
        *("pagerduty", pagerduty("incident.acknowledged", "acknowledged")),
        *("PX1", "noted", "Incident acknowledged: Checkout is down (#2)"),
    ),
    (
        *("pagerduty", {"event": {"event_type": "incident.annotated", "data": NOTE}}),
        *("PX1", "updated", "incident.annotated: Checkout is down: On it"),
    ),
    (
        *("gitlab", gitlab("merge_request", iid=5, state="merged", action="merge", title="Cache\r\nprices")),
        *("acme/shop!5", "updated", "Merge request acme/shop!5 merged: Cache prices"),
    ),
    (
        *("gitlab", gitlab("note", note="Why?") | {"issue": {"iid": 9}}),
        *("acme/shop#9", "updated", "Comment on acme/shop#9: Why?"),
    ),
    (
        *("gitlab", gitlab("pipeline", status="running", ref="main")),
        *("acme/shop pipelines of main", "noted", "Pipeline running: acme/shop on main"),
    ),
    ("linear", linear_issue("update", "Done", "completed"), "i-1", "resolved", "Issue ENG-4 (Done): Slow search"),
    (
        *("stripe", stripe("invoice.payment_failed", id="in_1", status="open", customer="cus_1")),
        *("in_1", "updated", "invoice.payment_failed: in_1 (open) for cus_1"),
    ),
]


@pytest.mark.parametrize(("preset", "body", "key", "state", "title"), EVENTS)
def test_an_event_has_a_key_a_state_and_a_title(preset, body, key, state, title):
    event = read_event(PRESETS[preset], body, {})
    assert (event.incident.key, event.incident.state, event.title) == (key, state, title)


@pytest.mark.parametrize("preset", PRESETS)
def test_a_body_of_another_shape_is_left_to_the_plain_adapter(preset):
    for body in ({}, {"alerts": [1, {"labels": [], "startsAt": 5}], "data": [], "event": "x", "groupKey": {}}):
        assert read_event(PRESETS[preset], body, {}) is None


def test_a_group_s_version_follows_which_alerts_fire():
    def version(*alerts):
        return read_event(PRESETS["alertmanager"], group(*alerts), {}).incident.version

    assert version(alert(), alert("db-3")) == version(alert("db-3", summary="Fuller"), alert())
    assert version(alert()) == version(alert(), alert("db-3", "resolved"))
    others = [alert(), alert("db-3"), alert(status="resolved"), alert(start="2027-01-03T10:00:00Z")]
    assert len({version(it) for it in others}) == 4


def test_a_config_s_own_auth_goes_before_its_preset_s():
    assert WebhookConfig(secret="s", preset=" Grafana ").auth_methods() == ["hmac", "bearer"]
    assert WebhookConfig(secret="s", preset="grafana", auth="bearer").auth_methods() == ["bearer"]
