"""Prints commands' output. Users' text is never read as markup, and its control characters are escaped."""

import json
import re
from collections.abc import Callable, Iterable, Mapping, Sequence
from typing import Any

import typer

Row = Mapping[str, Any]
Columns = Mapping[str, str | Callable[[Row], object]]
"""For each heading, the row's field or a function of the row."""


_MAX_CELL = 80
# Control characters but for tab and line feed, those that reorder a line, and lone surrogates.
_UNSAFE = re.compile("[\x00-\x08\x0b-\x1f\x7f-\x9f\u2028\u2029\u202a-\u202e\u2066-\u2069\ud800-\udfff]")


def escape_controls(text: str) -> str:
    """Replaces the characters that a terminal would act on with their JSON escapes."""
    return _UNSAFE.sub(lambda found: f"\\u{ord(found[0]):04x}", text.replace("\r\n", "\n"))


def say(text: str = "", *, err: bool = False) -> None:
    typer.echo(escape_controls(text), err=err)


def print_json(value: object, *, indent: int | None = 2) -> None:
    say(json.dumps(value, ensure_ascii=False, indent=indent))


def one_line(value: object) -> str:
    if isinstance(value, bool):
        return "yes" if value else "no"
    text = json.dumps(value, ensure_ascii=False) if isinstance(value, dict | list) else str(value)
    return "-" if value in (None, "", [], {}) else escape_controls(" ".join(text.split()))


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


def state_name(row: Row) -> str:
    return str(row["state"]["name"])


def created(row: Row) -> str | None:
    return short_time(row["created_at"])
