"""The audit log."""

from typing import Annotated

from fastapi import APIRouter, Query

from wakeline.server.api.dependencies import Admin, App, Paged
from wakeline.server.api.envelope import Ok, Paginated, ok
from wakeline.workspace.audit.reading import AuditRecord, list_records
from wakeline.workspace.bindings.rules import Folded

router = APIRouter(prefix="/api/v1", tags=["identity"])


class AuditPage(Paginated):
    records: list[AuditRecord]


@router.get("/audit")
async def list_audit_records(
    app: App,
    caller: Admin,
    paging: Paged,
    area: Annotated[str | None, Folded, Query(description="What comes before the dot in `action`")] = None,
    actor: Annotated[str | None, Query(description="An actor's `id`")] = None,
    subject: Annotated[str | None, Query(description="A subject's `id`")] = None,
) -> Ok[AuditPage]:
    """Who changed or approved what, newest first."""
    page = await app.store.read(list_records, caller.workspace_id, paging, area, actor, subject)
    return ok({"records": page.items, "next_cursor": page.next_cursor})
