"""Lists the audit log, newest first."""

from typing import Any, TypedDict

from sqlalchemy import select

from wakeline.common.clock import iso
from wakeline.errors import BadRequest
from wakeline.i18n import msg
from wakeline.store.actors import ActorType, Via
from wakeline.store.paging import Page, Paging, read_page
from wakeline.store.schema.audit import audit_records
from wakeline.store.transaction import Reader
from wakeline.workspace.audit.actions import AREAS


class AuditActor(TypedDict):
    type: ActorType
    id: str
    """A user's or an agent's uuid, or the provider's id of a sender."""
    name: str
    via: Via
    credential_uuid: str | None
    """The key or the session that was used."""


class AuditSubject(TypedDict):
    id: str
    name: str


class AuditRecord(TypedDict):
    uuid: str
    created_at: str
    action: str
    actor: AuditActor
    subject: AuditSubject
    details: dict[str, Any]


def list_records(
    reader: Reader, workspace_id: str, paging: Paging, area: str | None, actor_id: str | None, subject_id: str | None
) -> Page[AuditRecord]:
    if area and area not in AREAS:
        raise BadRequest(msg("`area` must be one of {areas}", areas=", ".join(AREAS)))
    wanted = {"workspace_id": workspace_id, "area": area, "actor_id": actor_id, "subject_id": subject_id}
    query = select(audit_records).where(*(audit_records.c[name] == value for name, value in wanted.items() if value))
    return read_page(reader, query, audit_records.c.id, paging).shown(_show)


def _show(row: Any) -> AuditRecord:
    return {
        "uuid": row.id,
        "created_at": iso(row.created_at),
        "action": row.action,
        "actor": {
            "type": row.actor_type,
            "id": row.actor_id,
            "name": row.actor_name,
            "via": row.via,
            "credential_uuid": row.credential_id,
        },
        "subject": {"id": row.subject_id, "name": row.subject_name},
        "details": row.details,
    }
