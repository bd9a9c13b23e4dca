"""Every target, by name."""

from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from fuzz import payloads, texts, values
from fuzz.target import Target

_PURE = texts.TARGETS | values.TARGETS
NAMES = [*_PURE, *payloads.PROVIDERS]


@contextmanager
def open_target(name: str, samples: Path | None = None) -> Iterator[Target]:
    if name in _PURE:
        yield _PURE[name]
    else:
        with payloads.open_provider(name, samples) as target:
            yield target
