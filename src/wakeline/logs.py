"""Structured logs on stderr: lines for a terminal, JSON with `WAKELINE_LOG_FORMAT=json`."""

import logging
import os
import sys

import structlog

from wakeline.errors import BadRequest

_LEVELS = {"debug": logging.DEBUG, "info": logging.INFO, "warning": logging.WARNING, "error": logging.ERROR}


def configure_logging() -> None:
    level = _LEVELS.get((os.environ.get("WAKELINE_LOG_LEVEL") or "info").strip().lower())
    if level is None:
        raise BadRequest(f"WAKELINE_LOG_LEVEL must be one of {', '.join(_LEVELS)}")
    # Both renderers escape line breaks and control characters, so that users' text cannot forge a line.
    renderer: structlog.typing.Processor = (
        structlog.processors.JSONRenderer()
        if os.environ.get("WAKELINE_LOG_FORMAT", "").strip().lower() == "json"
        else _render_line
    )
    shared: list[structlog.typing.Processor] = [
        structlog.processors.add_log_level,
        structlog.processors.TimeStamper(fmt="iso"),
        structlog.processors.format_exc_info,
    ]
    structlog.configure(
        processors=[*shared, renderer],
        wrapper_class=structlog.make_filtering_bound_logger(level),
        logger_factory=structlog.WriteLoggerFactory(sys.stderr),
        cache_logger_on_first_use=True,
    )
    handler = logging.StreamHandler()
    handler.setFormatter(
        structlog.stdlib.ProcessorFormatter(
            foreign_pre_chain=shared, processors=[structlog.stdlib.ProcessorFormatter.remove_processors_meta, renderer]
        )
    )
    # Below this level libraries log URLs, which may hold tokens.
    logging.basicConfig(level=max(level, logging.WARNING), handlers=[handler], force=True)


def _render_line(_logger: object, _method: str, fields: structlog.typing.EventDict) -> str:
    head = f"{fields.pop('timestamp')} {fields.pop('level'):<7} {repr(str(fields.pop('event')).strip())[1:-1]}"
    trace = fields.pop("exception", "")
    line = " ".join([head, *(f"{name}={value!r}" for name, value in fields.items())])
    return "\n    ".join([line, *trace.splitlines()])
