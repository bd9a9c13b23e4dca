"""Structured logs on stderr: lines for a terminal, JSON with `WAKELINE_LOG_FORMAT=json`."""

import json
import logging
import os
from collections.abc import Sequence
from dataclasses import dataclass
from datetime import UTC, datetime
from functools import partialmethod
from typing import Any

import msgspec

from wakeline.common import clock
from wakeline.common.log_output import stderr
from wakeline.errors import BadRequest

_LEVELS = {"debug": logging.DEBUG, "info": logging.INFO, "warning": logging.WARNING, "error": logging.ERROR}
_TIME = "%Y-%m-%dT%H:%M:%S.%fZ"


@dataclass(slots=True)
class _Event:
    name: str
    fields: dict[str, Any]

    def __str__(self) -> str:
        """Line breaks and control characters are escaped, so that users' text cannot forge a line."""
        return " ".join([repr(self.name.strip())[1:-1], *(f"{key}={value!r}" for key, value in self.fields.items())])


class _Log:
    """Each method takes a fixed phrase, and the details as keywords."""

    _logger = logging.getLogger("wakeline")

    def _write(self, level: int, event: str, /, *, exc_info: bool = False, **fields: Any) -> None:
        self._logger.log(level, _Event(event, fields), exc_info=exc_info)

    debug = partialmethod(_write, logging.DEBUG)
    info = partialmethod(_write, logging.INFO)
    warning = partialmethod(_write, logging.WARNING)
    error = partialmethod(_write, logging.ERROR)
    exception = partialmethod(_write, logging.ERROR, exc_info=True)


log = _Log()


class _Formatter(logging.Formatter):
    def __init__(self) -> None:
        super().__init__()
        self._as_json = _wants_json()

    def format(self, record: logging.LogRecord) -> str:
        event = record.msg if isinstance(record.msg, _Event) else _Event(record.getMessage(), {})
        level, time = record.levelname.lower(), datetime.fromtimestamp(record.created, UTC).strftime(_TIME)
        trace = self.formatException(record.exc_info) if record.exc_info else ""
        if not self._as_json:
            return "\n    ".join([f"{time} {level:<7} {event}", *trace.splitlines()])
        line = {**event.fields, "event": event.name, "level": level, "timestamp": time}
        return json.dumps(line | {"exception": trace} if trace else line, default=repr)


def _level() -> int:
    level = _LEVELS.get((os.environ.get("WAKELINE_LOG_LEVEL") or "info").strip().lower())
    if level is None:
        raise BadRequest(f"WAKELINE_LOG_LEVEL must be one of {', '.join(_LEVELS)}")
    return level


def _wants_json() -> bool:
    chosen = (os.environ.get("WAKELINE_LOG_FORMAT") or "text").strip().lower()
    if chosen not in ("text", "json"):
        raise BadRequest("WAKELINE_LOG_FORMAT must be text or json")
    return chosen == "json"


def configure_logging() -> None:
    level = _level()
    handler = logging.StreamHandler(stderr)
    handler.setFormatter(_Formatter())
    logging.getLogger("wakeline").setLevel(level)
    # Libraries log only from WARNING up, since at lower levels they log URLs, which may hold tokens.
    logging.basicConfig(level=max(level, logging.WARNING), handlers=[handler], force=True)


class BulkLog:
    """Writes many `info` lines at once, in the configured format, at a fraction of a logger's cost."""

    def __init__(self) -> None:
        self._silent = _level() > logging.INFO
        self._encoder = msgspec.json.Encoder() if _wants_json() else None

    def write(self, lines: Sequence[tuple[str, dict[str, Any]]], workspace_id: str) -> None:
        if self._silent:
            return
        now = clock.iso(clock.now())
        if self._encoder:
            common = {"workspace": workspace_id, "level": "info", "timestamp": now}
            encoded = self._encoder.encode_lines([{**fields, "event": event, **common} for event, fields in lines])
            stderr.write(encoded.decode())
            return
        parts = []
        for event, fields in lines:
            parts.append(f"{now} info    {event}")
            parts += [f" {name}={value!r}" for name, value in fields.items() if value is not None]
            parts.append(f" workspace='{workspace_id}'\n")
        stderr.write("".join(parts))
