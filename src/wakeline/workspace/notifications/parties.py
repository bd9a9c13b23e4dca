"""Parties: the users and agents who cause or receive notifications."""

from collections.abc import Iterable
from typing import Any, Literal

from msgspec import Struct
from sqlalchemy import CompoundSelect, bindparam, literal_column, select, union_all

from wakeline.errors import NotFound
from wakeline.i18n import msg
from wakeline.store.dialects import among
from wakeline.store.schema.identity import agents, users
from wakeline.store.statements import Prepared
from wakeline.store.transaction import Reader
from wakeline.workspace.identity.callers import Caller


class Party(Struct, frozen=True):
    type: Literal["user", "agent", "system"]
    uuid: str | None
    name: str

    @classmethod
    def of(cls, caller: Caller) -> "Party":
        return cls(caller.type, caller.id, caller.name)


SYSTEM = Party("system", None, "Wakeline")


def _parties(user_filter: Any, agent_filter: Any) -> CompoundSelect[Any]:
    return union_all(
        *(
            select(literal_column(f"'{kind}'").label("type"), table.c.id, table.c.name).where(
                table.c.workspace_id == bindparam("workspace"), condition
            )
            for kind, table, condition in (("user", users, user_filter), ("agent", agents, agent_filter))
        )
    )


_ACTIVE, _KEPT = users.c.disabled_at.is_(None), agents.c.removed_at.is_(None)
_NAMED = Prepared(_parties(among(users.c.id, "users"), among(agents.c.id, "agents")), Party)
_PRESENT = Prepared(_parties(among(users.c.id, "users") & _ACTIVE, among(agents.c.id, "agents") & _KEPT), Party)
_EVERYONE = Prepared(_parties(_ACTIVE, _KEPT), Party)


def canonical(uuid: str) -> str:
    return uuid.strip().lower()


def find_parties(
    reader: Reader, workspace_id: str, ids: Iterable[str | None], *, removed_too: bool = False
) -> dict[str | None, Party]:
    wanted = list(set(filter(None, ids)))
    if not wanted:
        return {}
    found = reader.all(_NAMED if removed_too else _PRESENT, workspace=workspace_id, users=wanted, agents=wanted)
    return {party.uuid: party for party in found}


def get_party(reader: Reader, workspace_id: str, type: str, uuid: str) -> Party:
    found = find_parties(reader, workspace_id, [canonical(uuid)]).get(canonical(uuid))
    if found is None or found.type != type:
        raise NotFound(msg("No {type} of this workspace has that `uuid`; list the members to find it", type=type))
    return found


def everyone(reader: Reader, workspace_id: str) -> list[Party]:
    return reader.all(_EVERYONE, workspace=workspace_id)
