"""Authenticates a key, cookie, turn token or local token, and returns the caller."""

import hmac
import secrets

from cachetools import FIFOCache
from sqlalchemy import bindparam, select

from wakeline.errors import Unauthorized
from wakeline.store.commits import Commit
from wakeline.store.schema.bindings import bindings
from wakeline.store.schema.identity import agents, users
from wakeline.store.schema.turns import sessions, turns
from wakeline.store.statements import Prepared
from wakeline.store.store import Store
from wakeline.store.transaction import Reader
from wakeline.workspace.identity import credentials
from wakeline.workspace.identity.callers import Caller, TurnScope, has_board_access
from wakeline.workspace.identity.vault import Vault
from wakeline.workspace.identity.workspaces import first_admin

_TURN_PREFIX = "wlt_"
_LOCAL_PREFIX = "wla_"
_MAX_CACHED = 10_000

_RUNNING_TURN = Prepared(
    select(
        turns.c.workspace_id,
        turns.c.agent_id,
        turns.c.session_id,
        turns.c.admission_id,
        agents.c.name,
        *sessions.c["subject_type", "subject_id", "controls"],
        bindings.c.rules,
    )
    .join(agents, agents.c.id == turns.c.agent_id)
    .join(sessions, sessions.c.id == turns.c.session_id)
    .outerjoin(bindings, bindings.c.id == sessions.c.binding_id)
    .where(turns.c.id == bindparam("id"), turns.c.lease_until.is_not(None), ~turns.c.stopping)
)


def turn_token(vault: Vault, turn_id: str, admission_id: str) -> str:
    """Returns an attempt's turn token. It is signed, not stored, and works only while that attempt holds the turn."""
    return f"{_TURN_PREFIX}{turn_id}.{vault.sign(turn_id, admission_id)}"


class Authenticator:
    def __init__(self, store: Store, vault: Vault) -> None:
        self.local_token = _LOCAL_PREFIX + secrets.token_urlsafe(32)
        """The admin token for local CLI commands. `TOKEN.WORKSPACE_UUID` selects a workspace other than the oldest."""
        self._store = store
        self._vault = vault
        self._known: FIFOCache[tuple[credentials.Kind, str], Caller] = FIFOCache(_MAX_CACHED)
        self._generation = 0
        store.listen(self._forget_on_change)

    async def bearer(self, token: str) -> Caller:
        if token.startswith(credentials.KEY_PREFIX):
            return await self._stored("key", token)
        if token.startswith(_TURN_PREFIX):
            return await self._store.read(self._turn_caller, token)
        given, _, workspace_id = token.partition(".")
        if not hmac.compare_digest(given.encode(), self.local_token.encode()):
            raise Unauthorized
        admin = await self._store.read(first_admin, workspace_id)
        return Caller(workspace_id=admin.workspace_id, type="user", id=admin.user_id, name=admin.name, admin=True)

    async def cookie(self, token: str) -> Caller:
        return await self._stored("session", token)

    async def _stored(self, kind: credentials.Kind, token: str) -> Caller:
        while (caller := self._known.get((kind, token))) is None:
            generation = self._generation
            found = await self._store.read(_load_caller, kind, token)
            # If a config changed during the read, the result is not cached, as the credential may have been revoked.
            if generation == self._generation:
                self._known[kind, token] = found
        if caller.expires_at is not None and caller.expires_at <= self._store.now():
            raise Unauthorized
        return caller

    def _forget_on_change(self, commit: Commit) -> None:
        if commit.config_changed:
            self._generation += 1
            self._known.clear()

    def _turn_caller(self, reader: Reader, token: str) -> Caller:
        turn_id = token.removeprefix(_TURN_PREFIX).partition(".")[0]
        turn = reader.one(_RUNNING_TURN, id=turn_id)
        if not turn or not hmac.compare_digest(
            token.encode(), turn_token(self._vault, turn_id, turn.admission_id).encode()
        ):
            raise Unauthorized
        board_access = has_board_access(
            turn.subject_type, turn.controls, bool(turn.rules and turn.rules["board_access"])
        )
        scope = TurnScope(turn_id, turn.admission_id, turn.session_id, board_access, turn.subject_id)
        return Caller(workspace_id=turn.workspace_id, type="agent", id=turn.agent_id, name=turn.name, turn=scope)


def _load_caller(reader: Reader, kind: credentials.Kind, token: str) -> Caller:
    found = credentials.find(reader, kind, token)
    if found is None:
        raise Unauthorized
    table = users if found.owner_type == "user" else agents
    owner = reader.one(select(table).where(table.c.id == found.owner_id))
    return Caller(
        workspace_id=found.workspace_id,
        type=found.owner_type,
        id=owner.id,
        name=owner.name,
        admin=found.owner_type == "user" and owner.role == "admin",
        credential_id=found.id,
        expires_at=found.expires_at,
    )
