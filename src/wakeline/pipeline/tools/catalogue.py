"""Every turn tool, found by importing the modules of this package, so that there is no list to keep."""

import importlib
import pkgutil
from collections.abc import Mapping
from functools import cache

from wakeline.errors import NotFound
from wakeline.pipeline import tools
from wakeline.pipeline.tools.declaration import TurnTool
from wakeline.wire.turn import ToolDescription


@cache
def all_tools() -> Mapping[str, TurnTool]:
    found: dict[str, TurnTool] = {}
    for module in pkgutil.iter_modules(tools.__path__, f"{tools.__name__}."):
        for tool in vars(importlib.import_module(module.name)).values():
            if isinstance(tool, TurnTool) and found.setdefault(tool.name, tool) is not tool:
                raise TypeError(f"Two turn tools are named {tool.name}; one is in {module.name}")
    return found


def find_tool(name: str) -> TurnTool:
    if name not in all_tools():
        raise NotFound(f"There is no such turn tool. These exist: {', '.join(all_tools())}")
    return all_tools()[name]


@cache
def describe_tools() -> list[ToolDescription]:
    return [tool.describe() for tool in all_tools().values()]
