"""An MCP tool, declared without the MCP SDK, which is slow to import."""

from collections.abc import Awaitable, Callable
from dataclasses import dataclass
from typing import Any

from pydantic import BaseModel

from wakeline.pipeline.tools.declaration import Effect
from wakeline.server.api.services import Services
from wakeline.workspace.identity.callers import Caller


@dataclass(frozen=True)
class Image:
    """A tool's result that a model can see."""

    name: str
    media_type: str
    content: bytes


@dataclass(frozen=True)
class Tool:
    name: str
    description: str
    """For a model: what it does, when to use it, and what follows."""
    arguments: type[BaseModel]
    run: Callable[[Services, Caller, Any], Awaitable[object]]
    """Gets the validated `arguments`. Returns an `Image` or what encodes as a JSON object, or raises a `Refusal`."""
    effect: Effect = "writes"
