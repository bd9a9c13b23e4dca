"""Tells apart the people and agents who share a name."""

from collections import Counter

from wakeline.store.transaction import Reader
from wakeline.workspace.identity.agents import agents_of
from wakeline.workspace.identity.names import fold
from wakeline.workspace.identity.users import get_user
from wakeline.workspace.notifications.parties import everyone


def distinct_names(reader: Reader, workspace_id: str) -> dict[str | None, str]:
    """Each party's name by id. A shared name gets an agent's uid, or a person's email or else the end of their id."""
    parties = everyone(reader, workspace_id)
    bearers = Counter(fold(party.name) for party in parties)
    names = {party.uuid: party.name for party in parties}
    namesakes = [party for party in parties if bearers[fold(party.name)] > 1]
    uids = {agent.id: agent.uid for agent in reader.all(agents_of(workspace_id))} if namesakes else {}
    for party in namesakes:
        uuid = party.uuid or ""
        detail = uids.get(uuid) or get_user(reader, workspace_id, uuid).email or f"#{uuid[-4:]}"
        names[uuid] = f"{party.name} ({detail})"
    return names
