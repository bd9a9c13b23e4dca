"""Follows incidents through a batch of entries: finds their threads, and spots resends and resolutions."""

import re
from collections.abc import Iterable

from msgspec import Struct
from msgspec.structs import replace

from wakeline.common.clock import HOUR, from_datetime
from wakeline.common.ids import derived_id
from wakeline.common.inline_text import as_prose
from wakeline.i18n import msg
from wakeline.pipeline.inbound.decide import Decision
from wakeline.store.schema.mirror import incidents
from wakeline.store.transaction import Tx
from wakeline.wire.facts import MAX_ID_LENGTH, Entry, Incident
from wakeline.workspace.mirror.incidents import IncidentRow, incidents_by_id
from wakeline.workspace.mirror.records import MirroredEntry

# An incident that fires again this soon stays in its thread, so that a flapping alert does not fill the channel.
REOPENS_WITHIN = HOUR

_MAX_TITLE_LENGTH = 200
_PLAIN_URL = re.compile(r"https?://[^\s()<>\[\]\\`|*]+")

NOT_APPROVED = Decision("ignored", None, msg("The sender awaits an admin's approval"))

_RESENT = Decision("duplicate", None, msg("It repeats the incident's last report"))
_LATE = Decision("recorded", "recorded", msg("It is older than the incident's last change"))
_RESOLVES = Decision("recorded", "recorded", msg("It resolves an incident, so it wakes nobody"))
_NOTED = Decision("recorded", "recorded", msg("It only reports progress, so it wakes nobody"))


class Report(Struct, gc=False):
    """What one entry does to its incident."""

    row: IncidentRow
    """The incident as the entry leaves it."""
    decision: Decision | None = None
    """Set if the entry wakes nobody."""
    was_open: bool = False
    last_resolution_id: str = ""

    @property
    def is_resend(self) -> bool:
        return self.decision is _RESENT

    @property
    def resolves(self) -> bool:
        return self.decision is _RESOLVES

    @property
    def is_news(self) -> bool:
        """Whether people who follow the incident should hear of an entry that wakes nobody."""
        return self.was_open and (self.resolves or self.decision is _NOTED)


class Incidents:
    def __init__(self, tx: Tx, arrivals: Iterable[tuple[str, Entry]]) -> None:
        """`arrivals` pairs each entry with its channel's id."""
        self._tx = tx
        ids = {derived_id(channel_id, entry.incident.key) for channel_id, entry in arrivals if entry.incident}
        self._rows = incidents_by_id(tx, ids)
        self._changed: dict[str, IncidentRow] = {}

    def read(self, channel_id: str, entry: Entry, incident: Incident) -> Report:
        """Changes nothing, since every binding may yet refuse the entry."""
        now, row_id = self._tx.now, derived_id(channel_id, incident.key)
        before = self._rows.get(row_id)
        time = from_datetime(incident.time) if incident.time else None
        if before and incident.version and incident.version == before.version:
            return Report(before, _RESENT)
        if before and _is_late(incident, time, before):
            return Report(before, _LATE)
        recurs = before and before.resolved_at and incident.state == "firing"
        if before is None or (recurs and now - (before.resolved_at or 0) > REOPENS_WITHIN):
            episode = before.episode + 1 if before else 1
            thread_id = _thread_id(incident.key, episode)
            row = IncidentRow(row_id, self._tx.workspace_id, channel_id, thread_id, "", now, episode)
        else:
            row = replace(before, updated_at=now)
        decision = {"resolved": _RESOLVES, "noted": _NOTED}.get(incident.state)
        # The heading is that of the entry that brings the agent in, not that of a quiet one before it.
        if decision is None and not row.heading:
            row.heading = _heading(entry.text, incident.url)
        row.version = incident.version
        if incident.state in ("firing", "resolved"):
            row.provider_time = time
            row.resolved_at = (row.resolved_at or now) if incident.state == "resolved" else None
        return Report(row, decision, bool(before and not before.resolved_at), row.resolution_id or "")

    def keep(self, report: Report, entry: MirroredEntry) -> None:
        if report.resolves and report.is_news:
            report.row.resolution_id = entry.id
        self._rows[report.row.id] = self._changed[report.row.id] = report.row

    def save(self) -> None:
        if self._changed:
            self._tx.upsert(incidents, list(self._changed.values()))


def title_of(text: str) -> str:
    """An entry's text as one line of Markdown, in which none of the sender's words is markup."""
    return as_prose(text, _MAX_TITLE_LENGTH)


def _is_late(incident: Incident, time: int | None, before: IncidentRow) -> bool:
    if time is None or before.provider_time is None or time >= before.provider_time:
        return False
    # A report with a version gives the present state, so one that is firing is believed whenever its alerts began.
    return incident.state == "resolved" or bool(before.resolved_at and not incident.version)


def _thread_id(key: str, episode: int) -> str:
    if episode == 1:
        return key
    numbered = f"{key} ({episode})"
    return numbered if len(numbered) <= MAX_ID_LENGTH else derived_id(numbered)


def _heading(text: str, url: str | None) -> str:
    title = title_of(text)
    if not title:
        return ""
    return f"**[{title}]({url})**" if url and _PLAIN_URL.fullmatch(url) else f"**{title}**"
