"""The state of each incident that a machine reports on, which gives its entries their thread."""

from collections.abc import Collection

from msgspec import Struct
from sqlalchemy import select

from wakeline.store.dialects import among
from wakeline.store.schema.mirror import incidents
from wakeline.store.schema.turns import sessions
from wakeline.store.statements import Prepared, select_as
from wakeline.store.transaction import Reader


class IncidentRow(Struct, gc=False):
    id: str
    workspace_id: str
    channel_id: str
    thread_id: str
    heading: str
    """Markdown. It begins the first message of the incident's thread in a chat."""
    updated_at: int
    episode: int = 1
    version: str | None = None
    provider_time: int | None = None
    resolved_at: int | None = None
    resolution_id: str | None = None
    """The entry that last resolved it."""


_BY_ID = Prepared(select_as(IncidentRow, incidents).where(among(incidents.c.id, "ids")), IncidentRow)
_of_session = (incidents.c.channel_id == sessions.c.channel_id) & (incidents.c.thread_id == sessions.c.thread_id)
_HEADINGS = Prepared(
    select(sessions.c.id, incidents.c.heading)
    .join_from(sessions, incidents, _of_session)
    .where(among(sessions.c.id, "ids"))
)


def incidents_by_id(reader: Reader, ids: Collection[str]) -> dict[str, IncidentRow]:
    return {row.id: row for row in reader.all(_BY_ID, ids=list(ids))} if ids else {}


def incident_headings(reader: Reader, session_ids: Collection[str]) -> dict[str, str]:
    """The headings of those sessions that are about one incident, by session id."""
    return {row.id: row.heading for row in reader.all(_HEADINGS, ids=list(session_ids))} if session_ids else {}
