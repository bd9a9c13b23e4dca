"""`wakeline audit`: who changed or approved what."""

from typing import Annotated

import typer

from wakeline.cli.admin import v1
from wakeline.cli.listing import HISTORY, Listing, ListOptions
from wakeline.cli.options import INSPECT, expand, folded, option
from wakeline.cli.output import created
from wakeline.common.audit_text import details_text

app = typer.Typer()

_RECORDS = Listing(
    v1("audit"),
    "records",
    {
        "time": created,
        "who": lambda record: record["actor"]["name"],
        "via": lambda record: record["actor"]["via"],
        "action": "action",
        "subject": lambda record: record["subject"]["name"] or record["subject"]["id"],
        "details": lambda record: details_text(record["details"]),
    },
    "There is no such record.",
)


@app.command(rich_help_panel=INSPECT)
@expand
def audit(
    options: ListOptions,
    area: Annotated[str | None, option("area", "Such as user, key, binding or approval.", metavar="AREA")] = None,
    actor: Annotated[str | None, option("actor", "Only what this user, agent or sender did.", metavar="ID")] = None,
    subject: Annotated[str | None, option("subject", "Only what was done to this.", metavar="ID")] = None,
) -> None:
    """Show who changed or approved what, newest first."""
    options.show(_RECORDS, HISTORY, area=folded(area), actor=actor, subject=subject)
