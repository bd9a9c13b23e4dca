"""How a turn tool is declared, and how it is run."""

import inspect
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from typing import Any, Literal, Protocol, TypedDict, get_type_hints

from pydantic import BaseModel, ValidationError

from wakeline.errors import BadRequest, describe_problems
from wakeline.pipeline.providers.adapter_registry import AdapterRegistry
from wakeline.store.store import Store
from wakeline.store.transaction import Reader, Tx
from wakeline.wire.turn import Body, Command, ToolDescription
from wakeline.workspace.identity.callers import Caller

Effect = Literal["reads", "writes", "deletes"]
Operation = Callable[[Any, Caller, Any], Any]


class ToolContext(Protocol):
    """The parts of the server that an async tool may use."""

    store: Store
    adapters: AdapterRegistry
    public_url: str
    draining: bool


class NoArguments(Body):
    pass


class ByUuid(Body):
    uuid: str


class NoResult(TypedDict):
    pass


@dataclass(frozen=True)
class TurnTool:
    name: str
    description: str
    arguments: type[BaseModel]
    result: Any
    operation: Operation
    needs: type
    """The type of the operation's first parameter: `Tx`, `Reader` or `ToolContext`."""
    effect: Effect
    route: str | None
    mcp: bool
    command: Command | None

    def parse(self, arguments: Mapping[str, Any]) -> BaseModel:
        try:
            return self.arguments.model_validate(arguments)
        except ValidationError as error:
            raise BadRequest(describe_problems(error.errors())) from None

    async def run(self, context: ToolContext, caller: Caller, arguments: BaseModel) -> Any:
        if self.needs is Tx:
            return await context.store.write(caller.workspace_id, self.operation, caller, arguments)
        if self.needs is Reader:
            return await context.store.read(self.operation, caller, arguments)
        return await self.operation(context, caller, arguments)

    def describe(self) -> ToolDescription:
        return ToolDescription(self.name, self.description, self.arguments.model_json_schema(), self.command)


def turn_tool(
    route: str | None = None, *, effect: Effect | None = None, mcp: bool = True, command: Command | bool = True
) -> Callable[[Operation], TurnTool]:
    """Declares `def name(tx: Tx, caller: Caller, arguments: Input) -> Result` as a turn tool.

    The function's name, docstring and annotations are the tool's name, description, input type and result type. Its
    first parameter says how it runs: a `Tx` in a write transaction, a `Reader` in a read, and a `ToolContext` as a
    coroutine, for a tool that waits or calls a provider.

    `route`, such as `POST /schedules/{uuid}/pause`, is a REST route under `/api/v1/turn`. Arguments that are not in the
    path go in the query of a GET or DELETE, and in the JSON body otherwise, unless listed as in `POST /steering?key`.
    `effect` is a hint for MCP clients: by default `reads` with a `Reader`, else `writes`. `command` is by default the
    name with hyphens. With `mcp` or `command` false, that interface does not offer the tool.
    """

    def declare(operation: Operation) -> TurnTool:
        name, hints = operation.__name__, get_type_hints(operation)
        if len(hints) != 4 or "return" not in hints or not operation.__doc__:
            raise TypeError(f"The turn tool {name} needs a docstring, three annotated parameters and a result type")
        needs, _, arguments, result = hints.values()
        if needs not in ((ToolContext,) if inspect.iscoroutinefunction(operation) else (Tx, Reader)):
            raise TypeError(
                f"The turn tool {name} must take a Tx or a Reader first, or be async and take a ToolContext"
            )
        return TurnTool(
            name=name,
            description=" ".join(operation.__doc__.split()),
            arguments=arguments,
            result=result,
            operation=operation,
            needs=needs,
            effect=effect or ("reads" if needs is Reader else "writes"),
            route=route,
            mcp=mcp,
            command=Command(name.replace("_", "-")) if command is True else command or None,
        )

    return declare
