"""Which user each account at an identity provider signs in as. A link outlives its user, to keep them out."""

from typing import Any

from sqlalchemy import select

from wakeline.common.ids import derived_id
from wakeline.store.schema.identity import sso_links
from wakeline.store.transaction import Reader, Tx
from wakeline.workspace.audit.recording import record


def find_link(tx: Tx, issuer: str, subject: str) -> Any:
    return tx.one(select(sso_links).where(sso_links.c.id == _link_id(tx, issuer, subject)))


def link_user(tx: Tx, user: Any, issuer: str, subject: str) -> None:
    row = {"id": _link_id(tx, issuer, subject), "workspace_id": tx.workspace_id, "user_id": user.id, "issuer": issuer}
    tx.upsert(sso_links, [row])
    record(tx, "user.sso_linked", user.id, user.name, issuer=issuer, subject=subject)


def is_linked(reader: Reader, user_id: str, issuer: str | None) -> bool:
    """Links to an issuer that was configured earlier do not count."""
    linked = reader.all(select(sso_links.c.issuer).where(sso_links.c.user_id == user_id)) if issuer else ()
    return any(row.issuer.rstrip("/") == (issuer or "").rstrip("/") for row in linked)


def _link_id(tx: Tx, issuer: str, subject: str) -> str:
    return derived_id(tx.workspace_id, issuer, subject)
