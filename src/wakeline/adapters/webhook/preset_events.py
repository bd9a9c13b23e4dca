"""Applies a preset to a call, which gives its title, its event's name and its incident."""

import hashlib
import re
from collections.abc import Mapping
from dataclasses import dataclass
from datetime import datetime
from typing import Any

from wakeline.adapters.api import Incident, one_line
from wakeline.adapters.webhook.presets import EventKind, Preset

_VALUE = re.compile(r"\{([^{}]+)\}")
_MAX_TITLE_LENGTH = 200
_MAX_URL_LENGTH = 2000


@dataclass(frozen=True)
class PresetEvent:
    title: str
    name: str | None
    incident: Incident


def read_event(preset: Preset, body: dict[str, Any], headers: Mapping[str, str]) -> PresetEvent | None:
    """None for a body of a kind that the preset does not know."""
    alerts = _alerts(body) if preset.lists_alerts else []
    firing = [alert for alert in alerts if alert.get("status") != "resolved"]
    values = _Values(body | {"firing": len(firing)} if preset.lists_alerts else body, headers)
    for kind in preset.kinds:
        if not all(values.at(path) in wanted for path, wanted in kind.when.items()):
            continue
        if (key := values.fill(kind.key)) and (title := _title(kind, values)):
            url = values.fill(kind.url)
            incident = Incident(
                key=key,
                state=kind.states.get(values.fill(kind.state), kind.otherwise),
                url=url if 0 < len(url) <= _MAX_URL_LENGTH else None,
                time=_time(values.fill(preset.time)),
            )
            if alerts:
                _describe_alerts(incident, firing or alerts, body.get("truncatedAlerts"))
            return PresetEvent(title, values.fill(preset.event) or None, incident)
    return None


@dataclass(frozen=True)
class _Values:
    body: dict[str, Any]
    headers: Mapping[str, str]

    def at(self, path: str) -> str:
        """The text or whole number at `path`, or an empty string."""
        if path.startswith("@"):
            return self.headers.get(path[1:], "").strip()
        value: Any = self.body
        for step in path.split("."):
            if isinstance(value, list) and step == "0":
                value = next(iter(value), None)
            else:
                value = value.get(step) if isinstance(value, dict) else None
        return str(value).strip() if type(value) in (str, int) else ""

    def fill(self, template: str) -> str:
        """An empty string if a value is missing."""
        pieces = _VALUE.split(template)
        pieces[1::2] = found = [next(filter(None, map(self.at, paths.split("|"))), "") for paths in pieces[1::2]]
        return "".join(pieces) if all(found) else ""


def _title(kind: EventKind, values: _Values) -> str:
    pieces = [values.fill(piece) for piece in kind.title]
    return pieces[0] and one_line("".join(pieces), _MAX_TITLE_LENGTH)


def _alerts(body: dict[str, Any]) -> list[dict[str, Any]]:
    listed = body.get("alerts")
    return [alert for alert in listed if isinstance(alert, dict)] if isinstance(listed, list) else []


def _describe_alerts(incident: Incident, alerts: list[dict[str, Any]], left_out: object) -> None:
    """An alert is known by its labels and its start. Its annotations and values change while it fires."""
    identities = sorted(repr((_labels(alert), alert.get("fingerprint"), alert.get("startsAt"))) for alert in alerts)
    incident.version = hashlib.sha256(repr((incident.state, identities, left_out or 0)).encode()).hexdigest()
    starts = [start for alert in alerts if (start := _time(alert.get("startsAt")))]
    # A resolution is out of date only if all that it lists began before all that is firing.
    incident.time = (max if incident.state == "resolved" else min)(starts, default=None)


def _labels(alert: dict[str, Any]) -> list[tuple[str, Any]]:
    labels = alert.get("labels")
    return sorted(labels.items()) if isinstance(labels, dict) else []


def _time(text: Any) -> datetime | None:
    try:
        time = datetime.fromisoformat(text)
    except (TypeError, ValueError):
        return None
    # Go writes a missing time as the year 1.
    return time if time.tzinfo and 1970 < time.year < 9999 else None
