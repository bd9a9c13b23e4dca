"""Fetches the API's lists page by page, and prints them as a table or as JSON."""

import sys
from collections.abc import AsyncIterator
from dataclasses import dataclass
from typing import TYPE_CHECKING, Annotated

from wakeline.cli.admin import AdminOptions
from wakeline.cli.options import AsJson, option
from wakeline.cli.output import Columns, Row, print_rows, say

if TYPE_CHECKING:
    from wakeline.agent.client import Client

HISTORY = 50
"""The default number of rows shown from a list that grows without end."""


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
            if page.get("next_cursor") in (None, "", cursor):
                return
            cursor = page["next_cursor"]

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
        # One extra row is fetched to tell whether any were left out.
        rows = self.run(lambda client: listing.fetch(client, limit and limit + 1, **params))
        shown = rows[: limit or None]
        print_rows(shown, listing.columns, listing.empty, self.as_json)
        if len(shown) < len(rows):
            say(f"There are more than these {limit}; --limit 0 shows all.", err=True)
