"""Structured logs on stderr: lines for a terminal, JSON with `WAKELINE_LOG_FORMAT=json`."""

import logging
import os
from collections.abc import Sequence
from typing import Any

import msgspec
import structlog

from wakeline.common import clock
from wakeline.common.log_output import stderr
from wakeline.errors import BadRequest

_LEVELS = {"debug": logging.DEBUG, "info": logging.INFO, "warning": logging.WARNING, "error": logging.ERROR}


class _Lines:
    """Where structlog sends a rendered line."""

    def info(self, line: str) -> None:
        stderr.write(line + "\n")

    debug = warning = error = critical = exception = info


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
    # Both renderers escape line breaks and control characters, so that users' text cannot forge a line.
    renderer: structlog.typing.Processor = structlog.processors.JSONRenderer() if _wants_json() else _render_line
    shared: list[structlog.typing.Processor] = [
        structlog.processors.add_log_level,
        structlog.processors.TimeStamper(fmt="iso"),
        structlog.processors.format_exc_info,
    ]
    structlog.configure(
        processors=[*shared, renderer],
        wrapper_class=structlog.make_filtering_bound_logger(level),
        logger_factory=lambda *_: _Lines(),
        cache_logger_on_first_use=True,
    )
    handler = logging.StreamHandler(stderr)
    handler.setFormatter(
        structlog.stdlib.ProcessorFormatter(
            foreign_pre_chain=shared, processors=[structlog.stdlib.ProcessorFormatter.remove_processors_meta, renderer]
        )
    )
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


def _render_line(_logger: object, _method: str, fields: structlog.typing.EventDict) -> str:
    head = f"{fields.pop('timestamp')} {fields.pop('level'):<7} {repr(str(fields.pop('event')).strip())[1:-1]}"
    trace = fields.pop("exception", "")
    line = " ".join([head, *(f"{name}={value!r}" for name, value in fields.items())])
    return "\n    ".join([line, *trace.splitlines()])
