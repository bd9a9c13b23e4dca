"""The audit log."""

from wakeline.common.audit_text import details_text
from wakeline.server.console.rendering import View
from wakeline.server.console.sections import Section, Visit
from wakeline.store.transaction import Reader
from wakeline.workspace.audit.actions import ACTIONS, AREAS
from wakeline.workspace.audit.reading import list_records

section = Section(admins_only=True)


@section.page("/audit")
def audit_log(reader: Reader, visit: Visit) -> View:
    fields = visit.fields
    area = fields.choice("area", AREAS)
    page = list_records(reader, visit.workspace_id, visit.paging, area, fields["actor"], fields["subject"])
    return View("audit", page=page, actions=ACTIONS, areas=AREAS, area=area, details_text=details_text)
