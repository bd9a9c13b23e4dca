"""Keys, cookie sessions and one-time links. Each is shown once and stored as a digest."""

import hashlib
import secrets
from typing import Any, Literal, TypedDict

from msgspec import Struct
from sqlalchemy import ColumnElement, or_, select, update

from wakeline.common.clock import DAY, HOUR, MINUTE, iso
from wakeline.errors import NotFound, Unauthorized
from wakeline.store.dialects import among
from wakeline.store.paging import Page, Paging, read_page
from wakeline.store.schema.identity import agents, credentials, users
from wakeline.store.transaction import Reader, Tx
from wakeline.workspace.audit.recording import record
from wakeline.workspace.identity.callers import PartyType
from wakeline.workspace.identity.vault import Vault

Kind = Literal["key", "session", "link", "invite", "setup", "link_code"]

KEY_PREFIX = "cho_"
_PREFIXES: dict[Kind, str] = {
    "key": KEY_PREFIX,
    "session": "wls_",
    "link": "wll_",
    "invite": "wli_",
    "setup": "wlf_",
    "link_code": "link-me-",
}
LIFETIMES: dict[Kind, int] = {
    "session": 30 * DAY,
    "link": HOUR,
    "invite": 7 * DAY,
    "setup": DAY,
    "link_code": 10 * MINUTE,
}


class KeyView(TypedDict):
    uuid: str
    owner_type: PartyType
    owner_uuid: str
    label: str
    ends_with: str
    created_at: str
    expires_at: str | None


class Issued(Struct, frozen=True):
    id: str
    token: str


def digest(token: str) -> str:
    return hashlib.sha256(token.encode(errors="replace")).hexdigest()


def derived_key(vault: Vault, key_id: str) -> str:
    """Derives a key from the secret key, so that it is the same on every start and instance without being in a file."""
    return KEY_PREFIX + vault.sign("daemon key", key_id)


def is_derived(vault: Vault, key: Any) -> bool:
    return bool(key.digest == digest(derived_key(vault, key.id)))


def usable(now: int) -> ColumnElement[bool]:
    unexpired = or_(credentials.c.expires_at.is_(None), credentials.c.expires_at > now)
    return credentials.c.revoked_at.is_(None) & unexpired


def issue(
    tx: Tx,
    kind: Kind,
    owner_type: PartyType,
    owner_id: str,
    label: str = "",
    *,
    issued_by: str | None = None,
    secret: str | None = None,
    lifetime: int | None = None,
) -> Issued:
    """`secret` is for a token that people may have to type."""
    issued = Issued(tx.new_id(), _PREFIXES[kind] + (secret or secrets.token_urlsafe(32)))
    row = {
        "id": issued.id,
        "workspace_id": tx.workspace_id,
        "kind": kind,
        "digest": digest(issued.token),
        "owner_type": owner_type,
        "owner_id": owner_id,
        "label": label,
        "issued_by": issued_by,
        "hint": issued.token[-4:],
        "created_at": tx.now,
        "expires_at": tx.now + (lifetime or LIFETIMES[kind]) if kind in LIFETIMES else None,
    }
    tx.insert(credentials, [row])
    if kind == "key":
        _record_key(tx, "key.issued", issued.id, owner_type, owner_id, label)
    return issued


def find(reader: Reader, kind: Kind, token: str) -> Any:
    """The credential's row while it is usable, else None."""
    return reader.one(
        select(credentials).where(credentials.c.digest == digest(token), credentials.c.kind == kind, usable(reader.now))
    )


def spend(tx: Tx, kind: Kind, token: str) -> Any:
    """Uses up a one-time credential and returns its row."""
    found = find(tx, kind, token)
    spending = update(credentials).where(credentials.c.digest == digest(token), usable(tx.now))
    if found is None or not tx.run(spending.values(revoked_at=tx.now)):
        raise Unauthorized("This link has been used or has expired; `wakeline sign-in-link` prints a new one")
    return found


def revoke(tx: Tx, *conditions: ColumnElement[bool]) -> None:
    mine = credentials.c.workspace_id == tx.workspace_id
    tx.run(update(credentials).where(mine, usable(tx.now), *conditions).values(revoked_at=tx.now))
    tx.config_changed()


def still_usable(reader: Reader, ids: list[str]) -> set[str]:
    rows = reader.all(select(credentials.c.id).where(among(credentials.c.id, "ids"), usable(reader.now)), ids=ids)
    return {row.id for row in rows}


def get_key(reader: Reader, workspace_id: str, key_id: str, owner_id: str | None = None) -> Any:
    found = reader.one(_keys(reader, workspace_id, owner_id).where(credentials.c.id == key_id))
    if found is None:
        raise NotFound("Key not found")
    return found


def revoke_key(tx: Tx, key_id: str, owner_id: str | None = None) -> None:
    key = get_key(tx, tx.workspace_id, key_id, owner_id)
    revoke(tx, credentials.c.id == key.id)
    _record_key(tx, "key.revoked", key.id, key.owner_type, key.owner_id, key.label)


def rotate_key(tx: Tx, key_id: str, grace_ms: int, owner_id: str | None = None) -> Issued:
    """Issues a new key for the same owner. The old key keeps working for `grace_ms`."""
    old = get_key(tx, tx.workspace_id, key_id, owner_id)
    ends_at = min(tx.now + grace_ms, old.expires_at or tx.now + grace_ms)
    ending = {"expires_at": ends_at} if grace_ms else {"revoked_at": tx.now}
    tx.update(credentials, [{"id": old.id, **ending}])
    _record_key(tx, "key.rotated", old.id, old.owner_type, old.owner_id, old.label)
    tx.config_changed()
    return issue(tx, "key", old.owner_type, old.owner_id, old.label)


def list_keys(reader: Reader, workspace_id: str, owner_id: str | None, paging: Paging) -> Page[KeyView]:
    return read_page(reader, _keys(reader, workspace_id, owner_id), credentials.c.id, paging).shown(_show_key)


def _record_key(tx: Tx, action: str, key_id: str, owner_type: PartyType, owner_id: str, label: str) -> None:
    name = users.c.name if owner_type == "user" else agents.c.uid
    owner = tx.scalar(select(name).where(name.table.c.id == owner_id))
    record(tx, action, key_id, owner or "", owner_type=owner_type, owner_uuid=owner_id, label=label or None)


def _keys(reader: Reader, workspace_id: str, owner_id: str | None) -> Any:
    query = select(credentials).where(
        credentials.c.workspace_id == workspace_id, credentials.c.kind == "key", usable(reader.now)
    )
    return query.where(credentials.c.owner_id == owner_id) if owner_id else query


def _show_key(key: Any) -> KeyView:
    return {
        "uuid": key.id,
        "owner_type": key.owner_type,
        "owner_uuid": key.owner_id,
        "label": key.label,
        "ends_with": key.hint,
        "created_at": iso(key.created_at),
        "expires_at": iso(key.expires_at),
    }
