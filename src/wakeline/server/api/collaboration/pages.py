"""A page of the board, in camelCase."""

from typing import Any

from wakeline.store.paging import Page


def listed(name: str, page: Page[Any]) -> dict[str, Any]:
    return {name: page.items, "nextCursor": page.next_cursor}
