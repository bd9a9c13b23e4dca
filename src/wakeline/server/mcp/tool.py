"""How a tool is declared. Nothing here needs the MCP SDK."""

from collections.abc import Awaitable, Callable
from dataclasses import dataclass
from typing import Any, Literal

from pydantic import BaseModel

from wakeline.server.api.services import Services
from wakeline.workspace.identity.callers import Caller

Effect = Literal["reads", "writes", "deletes"]


@dataclass(frozen=True)
class Tool:
    name: str
    description: str
    """For a model: what it does, when to use it, and what follows."""
    arguments: type[BaseModel]
    run: Callable[[Services, Caller, Any], Awaitable[object]]
    """Gets the validated `arguments`. Returns what msgspec encodes as a JSON object, or raises a `Refusal`."""
    effect: Effect = "writes"
