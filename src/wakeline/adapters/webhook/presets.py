"""What Wakeline knows of particular senders, as data: how each authenticates, groups and titles its events."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Literal

from wakeline.adapters.api import IncidentState, Way, msg

PresetName = Literal["alertmanager", "grafana", "sentry", "pagerduty", "gitlab", "linear", "stripe"]

_SECRET_IS_OURS = msg("Whoever holds the secret can wake the agent. Have one generated, or give your own.")
_SECRET_COMES_LATER = msg(
    "This sender makes the secret once it has the URL. If you have none yet, take a generated one for now, and"
    " replace it afterwards."
)


@dataclass(frozen=True, kw_only=True)
class EventKind:
    """One kind of event of a sender.

    A template names values of the body, as in `{a.b|c.0}`: `a.b`, or else the first item of `c`. `@name` is a header.
    """

    when: Mapping[str, tuple[str, ...]] = field(default_factory=dict)
    """The values that these paths may have."""
    key: str
    """Events with the same key share a thread. If the body lacks a value that it names, this kind does not apply."""
    title: tuple[str, ...]
    """Joined in order. A piece after the first is left out if the body lacks a value that it names."""
    url: str = ""
    state: str = ""
    """The template whose value `states` looks up."""
    states: Mapping[str, IncidentState] = field(default_factory=dict)
    otherwise: IncidentState = "updated"


@dataclass(frozen=True, kw_only=True)
class Preset:
    label: str
    auth: Mapping[str, str]
    """The config fields that it sets, unless the config has its own `auth`."""
    other_auth: str | None = None
    """A second way in which the sender can be set to prove that it holds the secret."""
    steps: str
    """Markdown: what to do at the sender."""
    snippet: str = "{url}"
    """What to copy there."""
    sender_makes_secret: bool = False
    event: str
    """The template of `entry.event`."""
    time: str = ""
    """The template of the event's time, for a sender whose events may arrive out of order."""
    resends_have_new_ids: bool = False
    lists_alerts: bool = False
    """Each call lists a group's current `alerts`, and has no id. Templates may then name `firing`, their number."""
    kinds: tuple[EventKind, ...]
    """The first that applies is used."""

    def way(self, name: str) -> Way:
        return Way(
            self.label,
            sets={"preset": name},
            generates={"secret": ""},
            generates_placeholders=self.sender_makes_secret,
            guide=_SECRET_COMES_LATER if self.sender_makes_secret else _SECRET_IS_OURS,
        )


_ALERT_NAME = "{commonLabels.alertname|alerts.0.labels.alertname|title|receiver}"
_ALERT_DETAILS = (
    " ({commonLabels.severity})",
    " on {commonLabels.instance}",
    ": {commonAnnotations.summary|alerts.0.annotations.summary|commonAnnotations.description}",
)
_ALERT_URL = "{alerts.0.panelURL|alerts.0.generatorURL|externalURL}"
_ALERT_GROUPS = (
    EventKind(
        when={"status": ("resolved",)},
        key="{groupKey}",
        title=(f"Resolved: {_ALERT_NAME}", *_ALERT_DETAILS),
        url=_ALERT_URL,
        otherwise="resolved",
    ),
    EventKind(
        when={"firing": ("0", "1")},
        key="{groupKey}",
        title=(f"Firing: {_ALERT_NAME}", *_ALERT_DETAILS),
        url=_ALERT_URL,
        otherwise="firing",
    ),
    EventKind(
        key="{groupKey}",
        title=(f"Firing: {{firing}} alerts, {_ALERT_NAME}", *_ALERT_DETAILS),
        url=_ALERT_URL,
        otherwise="firing",
    ),
)

_ALERTMANAGER_RECEIVER = """\
receivers:
  - name: wakeline
    webhook_configs:
      - url: {url}
        send_resolved: true
        max_alerts: 500
        http_config:
          authorization:
            credentials: SECRET"""

_SENTRY = (
    EventKind(
        key="metric alert {data.metric_alert.id}",
        title=("Alert {action}: {data.metric_alert.alert_rule.name|data.description_title}",),
        url="{data.web_url}",
        state="{action}",
        states={"resolved": "resolved"},
        otherwise="firing",
    ),
    EventKind(
        key="issue {data.issue.id}",
        title=("Issue {action}: {data.issue.title}", " ({data.issue.shortId})"),
        url="{data.issue.web_url|data.issue.permalink}",
        state="{action}",
        states={
            **dict.fromkeys(("created", "unresolved", "triggered"), "firing"),
            **dict.fromkeys(("resolved", "archived", "ignored"), "resolved"),
            "assigned": "noted",
        },
    ),
    EventKind(
        key="issue {data.event.issue_id|data.error.issue_id}",
        title=("Error: {data.event.title|data.error.title}", " ({data.triggered_rule})"),
        url="{data.event.web_url|data.error.web_url}",
        otherwise="firing",
    ),
    EventKind(key="issue {data.issue_id}", title=("Comment {action}", ": {data.comment}")),
    EventKind(
        when={"@sentry-hook-resource": ("installation",)},
        key="installation",
        title=("Installation {action}",),
        otherwise="noted",
    ),
)

_PAGERDUTY = (
    EventKind(when={"event.event_type": ("pagey.ping",)}, key="ping", title=("Test event",), otherwise="noted"),
    EventKind(
        key="{event.data.incident.id}",
        title=("{event.event_type}", ": {event.data.incident.summary}", ": {event.data.content|event.data.message}"),
        url="{event.data.incident.html_url}",
    ),
    EventKind(
        key="{event.data.id}",
        title=(
            "Incident {event.data.status}: {event.data.title}",
            " (#{event.data.number})",
            " in {event.data.service.summary}",
        ),
        url="{event.data.html_url}",
        state="{event.event_type}",
        states={
            "incident.triggered": "firing",
            "incident.reopened": "firing",
            "incident.acknowledged": "noted",
            "incident.resolved": "resolved",
        },
    ),
    EventKind(
        key="{event.data.id}", title=("{event.event_type}", ": {event.data.summary}"), url="{event.data.html_url}"
    ),
)

_PROJECT = "{project.path_with_namespace}"
_GITLAB_ACTIONS: Mapping[str, IncidentState] = {"open": "firing", "reopen": "firing", "close": "resolved"}
_GITLAB = (
    *(
        EventKind(
            when={"object_kind": kinds},
            key=f"{_PROJECT}{mark}{{object_attributes.iid}}",
            title=(
                f"{noun} {_PROJECT}{mark}{{object_attributes.iid}}",
                " {object_attributes.state}",
                ": {object_attributes.title}",
            ),
            url="{object_attributes.url}",
            state="{object_attributes.action}",
            states=_GITLAB_ACTIONS,
        )
        for kinds, noun, mark in ((("issue", "work_item"), "Issue", "#"), (("merge_request",), "Merge request", "!"))
    ),
    *(
        EventKind(
            when={"object_kind": ("note",)},
            key=f"{_PROJECT}{mark}{{{item}.iid}}",
            title=(f"Comment on {_PROJECT}{mark}{{{item}.iid}}", " by {user.name}", ": {object_attributes.note}"),
            url="{object_attributes.url}",
        )
        for item, mark in (("issue", "#"), ("merge_request", "!"))
    ),
    EventKind(
        when={"object_kind": ("pipeline",)},
        key=f"{_PROJECT} pipelines of {{object_attributes.ref}}",
        title=(f"Pipeline {{object_attributes.status}}: {_PROJECT} on {{object_attributes.ref}}", ": {commit.title}"),
        url="{object_attributes.url}",
        state="{object_attributes.status}",
        states={"failed": "firing", "success": "resolved"},
        otherwise="noted",
    ),
    EventKind(
        when={"object_kind": ("push", "tag_push")},
        key=f"{_PROJECT} {{ref}}",
        title=(f"Push to {_PROJECT} {{ref}}", " by {user_name}"),
        url="{project.web_url}",
    ),
    EventKind(
        key="{project.path_with_namespace|project_name} {object_kind}",
        title=("{@x-gitlab-event|object_kind} in {project.path_with_namespace|project_name}", ": {build_name|name}"),
        url="{project.web_url}",
    ),
)

_LINEAR_ISSUE = ("Issue {data.identifier|data.number}", " ({data.state.name})", ": {data.title}")
_LINEAR = (
    EventKind(
        when={"type": ("Issue",), "action": ("remove",)},
        key="{data.id}",
        title=("Issue {data.identifier|data.number} removed", ": {data.title}"),
        otherwise="resolved",
    ),
    EventKind(
        when={"type": ("Issue",)},
        key="{data.id}",
        title=_LINEAR_ISSUE,
        url="{url|data.url}",
        state="{data.state.type}",
        states={"completed": "resolved", "canceled": "resolved"},
        otherwise="firing",
    ),
    EventKind(
        when={"type": ("Comment",)},
        key="{data.issueId|data.issue.id}",
        title=("Comment", " on {data.issue.identifier|data.issue.title}", " by {actor.name}", ": {data.body}"),
        url="{url}",
    ),
    EventKind(
        key="{data.issueId|issueData.id|data.id}",
        title=("{type} {action}", ": {data.title|data.name|issueData.title}"),
        url="{url}",
    ),
)

_STRIPE = (
    EventKind(
        key="{data.object.id|data.object.object}",
        title=(
            "{type}",
            ": {data.object.id}",
            " ({data.object.status})",
            " for {data.object.customer_email|data.object.receipt_email|data.object.customer}",
            ": {data.object.last_payment_error.message|data.object.failure_message|data.object.reason}",
        ),
        state="{type}",
        states={"charge.dispute.created": "firing", "charge.dispute.closed": "resolved"},
    ),
)

PRESETS: Mapping[PresetName, Preset] = {
    "alertmanager": Preset(
        label="Alertmanager",
        auth={"auth": "bearer"},
        steps=msg(
            "Add this receiver to `alertmanager.yml`, with the secret in place of `SECRET`. Name it in a route, and"
            " reload Alertmanager."
        ),
        snippet=_ALERTMANAGER_RECEIVER,
        event="{status}",
        lists_alerts=True,
        kinds=_ALERT_GROUPS,
    ),
    "grafana": Preset(
        label="Grafana",
        auth={"auth": "hmac", "header": "X-Grafana-Alerting-Signature"},
        other_auth="bearer",
        steps=msg(
            "In Grafana, add a contact point under **Alerting**, with the integration **Webhook** and the URL below."
            " In its optional settings, give the secret under **HMAC Signature** with no timestamp header, or as the"
            " Authorization header's credentials. Then choose it in a notification policy."
        ),
        event="{status}",
        lists_alerts=True,
        kinds=_ALERT_GROUPS,
    ),
    "sentry": Preset(
        label="Sentry",
        auth={"auth": "hmac", "header": "Sentry-Hook-Signature"},
        steps=msg(
            "In Sentry's settings, create an internal integration under **Custom Integrations**, with the webhook URL"
            " below. Turn on **Alert Rule Action**, give it read access to **Issue & Event**, and tick the webhook"
            " **issue**. The secret is its **Client Secret**."
        ),
        sender_makes_secret=True,
        event="{@sentry-hook-resource}.{action}",
        resends_have_new_ids=True,
        kinds=_SENTRY,
    ),
    "pagerduty": Preset(
        label="PagerDuty",
        auth={"auth": "hmac", "header": "X-PagerDuty-Signature"},
        steps=msg(
            "In PagerDuty, add a webhook under **Integrations**, **Generic Webhooks (v3)**, with the URL below and the"
            " events `incident.triggered`, `incident.acknowledged`, `incident.reopened` and `incident.resolved`."
            " PagerDuty shows the secret once, when you save."
        ),
        sender_makes_secret=True,
        event="{event.event_type}",
        time="{event.occurred_at}",
        kinds=_PAGERDUTY,
    ),
    "gitlab": Preset(
        label="GitLab",
        auth={"auth": "bearer"},
        other_auth="standard",
        steps=msg(
            "In the GitLab project or group, add a webhook under **Settings**, **Webhooks**, with the URL below and"
            " the secret as its **Secret token**. Tick the events that should wake the agent."
        ),
        event="{object_kind}",
        kinds=_GITLAB,
    ),
    "linear": Preset(
        label="Linear",
        auth={"auth": "hmac", "header": "Linear-Signature"},
        steps=msg(
            "In Linear, add a webhook under **Settings**, **API**, with the URL below, for **Issues** and"
            " **Comments**. The secret is the **Signing secret** on the webhook's page."
        ),
        sender_makes_secret=True,
        event="{type}.{action}",
        time="{createdAt}",
        kinds=_LINEAR,
    ),
    "stripe": Preset(
        label="Stripe",
        auth={"auth": "stripe"},
        steps=msg(
            "In Stripe's Workbench, add a destination under **Webhooks**, with the endpoint URL below and the events"
            " that should wake the agent. The secret is its **Signing secret**, which begins with `whsec_`."
        ),
        sender_makes_secret=True,
        event="{type}",
        kinds=_STRIPE,
    ),
}
