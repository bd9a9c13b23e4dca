"""What the agents write down, with a file for each process, in the working directory."""

import secrets
from collections.abc import Iterator
from pathlib import Path
from typing import TypeVar

import msgspec

T = TypeVar("T")

_PROCESS = secrets.token_hex(8)


def write_down(record: msgspec.Struct) -> None:
    with Path(f"{type(record).__name__}-{_PROCESS}.jsonl").open("ab", buffering=0) as journal:
        journal.write(msgspec.json.encode(record) + b"\n")


def read_journals(folder: Path, kind: type[T]) -> Iterator[T]:
    for journal in folder.glob(f"{kind.__name__}-*.jsonl"):
        # What follows the last line end is empty, or a write that a kill cut short.
        for line in journal.read_bytes().split(b"\n")[:-1]:
            yield msgspec.json.decode(line, type=kind)
