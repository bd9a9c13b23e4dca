"""What commands print. Users' text stays text: no markup is read from it, and no control character gets through."""

import json
import re
import sys
from collections.abc import AsyncIterator, Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING, Annotated, Any

import typer

from wakeline.cli.admin import AdminOptions
from wakeline.cli.options import AsJson, option

if TYPE_CHECKING:
    from wakeline.client import Client

Row = Mapping[str, Any]
Columns = Mapping[str, str | Callable[[Row], object]]
"""For each heading, the row's field or a function of the row."""

HISTORY = 50
"""How much of a list that grows without end is shown by default."""

_MAX_CELL = 80
# Control characters but for tab and line feed, those that reorder a line, and lone surrogates.
_UNSAFE = re.compile("[\x00-\x08\x0b-\x1f\x7f-\x9f\u2028\u2029\u202a-\u202e\u2066-\u2069\ud800-\udfff]")


def harmless(text: str) -> str:
    """What a terminal would obey is spelled out instead, as JSON spells it."""
    return _UNSAFE.sub(lambda found: f"\\u{ord(found[0]):04x}", text.replace("\r\n", "\n"))


def say(text: str = "", *, err: bool = False) -> None:
    typer.echo(harmless(text), err=err)


def print_json(value: object, *, indent: int | None = 2) -> None:
    say(json.dumps(value, ensure_ascii=False, indent=indent))


def one_line(value: object) -> str:
    if isinstance(value, bool):
        return "yes" if value else "no"
    text = json.dumps(value, ensure_ascii=False) if isinstance(value, dict | list) else str(value)
    return "-" if value in (None, "", [], {}) else harmless(" ".join(text.split()))


def print_table(rows: Iterable[Row], columns: Columns, empty: str = "Nothing to show.") -> None:
    """One line for each row whatever the terminal's width, so that a uuid can be copied and a line grepped."""
    from rich.cells import cell_len, set_cell_size

    def cell(row: Row, column: str | Callable[[Row], object]) -> str:
        text = one_line(row.get(column) if isinstance(column, str) else column(row))
        return text if len(text) <= _MAX_CELL else text[: _MAX_CELL - 1] + "…"

    lines = [[cell(row, column) for column in columns.values()] for row in rows]
    if not lines:
        say(empty, err=True)
        return
    headings = [heading.upper() for heading in columns]
    widths = [max(map(cell_len, column)) for column in zip(headings, *lines, strict=True)]
    heading, *body = ("  ".join(map(set_cell_size, line, widths)).rstrip() for line in [headings, *lines])
    typer.secho(heading, bold=True)
    typer.echo("\n".join(body))


def print_rows(rows: Sequence[Row], columns: Columns, empty: str, as_json: bool) -> None:
    if as_json:
        print_json(rows)
    else:
        print_table(rows, columns, empty)


def print_fields(fields: Row, as_json: bool = False) -> None:
    if as_json:
        print_json(fields, indent=None)
        return
    width = max(map(len, fields), default=0) + 1
    for name, value in fields.items():
        say(f"{name + ':':<{width}} {one_line(value)}")


def short_time(iso: str | None) -> str | None:
    return iso and f"{iso[:19]}Z"


def created(row: Row) -> str | None:
    return short_time(row["created_at"])


@dataclass(frozen=True)
class Listing:
    """A list under `/api/v1`, and how to show it."""

    path: str
    key: str
    """The field of the answer that holds the items."""
    columns: Columns
    empty: str = "Nothing to show."
    page_size: int = 500

    async def rows(self, client: "Client", limit: int = 0, **params: str | None) -> AsyncIterator[Row]:
        """Follows `next_cursor`. A `limit` of 0 is no limit."""
        cursor, left = None, limit or sys.maxsize
        while left > 0:
            page = await client.request(
                "GET", self.path, params={**params, "limit": min(left, self.page_size), "cursor": cursor}
            )
            for row in page[self.key]:
                yield row
            left -= len(page[self.key])
            if not (cursor := page.get("next_cursor")):
                return

    async def fetch(self, client: "Client", limit: int = 0, **params: str | None) -> list[Row]:
        return [row async for row in self.rows(client, limit, **params)]


@dataclass
class ListOptions(AdminOptions):
    as_json: AsJson = False
    limit: Annotated[
        int | None, option("limit", "At most this many; 0 is all. Long histories stop at 50 by default.", min=0)
    ] = None

    def show(self, listing: Listing, default_limit: int = 0, **params: str | None) -> None:
        """Prints a table, or with `--json` an array."""
        limit = default_limit if self.limit is None else self.limit
        # One more than is shown tells whether any were left out.
        rows = self.run(lambda client: listing.fetch(client, limit and limit + 1, **params))
        shown = rows[: limit or None]
        print_rows(shown, listing.columns, listing.empty, self.as_json)
        if len(shown) < len(rows):
            say(f"There are more than these {limit}; --limit 0 shows all.", err=True)
