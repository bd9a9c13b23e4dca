"""Groups of options that several commands share."""

import dataclasses
import functools
import inspect
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any, get_type_hints

import typer

from wakeline.workspace.identity.names import fold

if TYPE_CHECKING:
    from wakeline.common.settings import Settings

# The groups of commands in `wakeline --help`.
RUN = "Run"
SET_UP = "Set up"
INSPECT = "Inspect"


def option(name: str, help: str, panel: str | None = None, *, off: str | None = None, **more: Any) -> Any:
    """`--name`, which is also the environment variable `WAKELINE_NAME`. `off` names a flag's opposite."""
    variable = f"WAKELINE_{name.upper().replace('-', '_')}"
    flags = f"--{name}/--{off}" if off else f"--{name}"
    return typer.Option(flags, envvar=variable, help=help, rich_help_panel=panel, **more)


def folded(typed: str | None) -> str | None:
    """Normalises a typed uid, uuid or status to the server's spelling."""
    return typed and fold(typed)


def named(**fields: object) -> dict[str, Any]:
    """Drops the fields that are None, which leaves those whose option was given."""
    return {name: value for name, value in fields.items() if value is not None}


def expand(command: Callable[..., Any]) -> Callable[..., Any]:
    """Lets a command take a dataclass whose annotated fields become options of the command."""
    parameters: list[inspect.Parameter] = []
    groups: dict[str, Any] = {}
    for parameter in inspect.signature(command).parameters.values():
        if dataclasses.is_dataclass(parameter.annotation):
            groups[parameter.name] = parameter.annotation
            hints = get_type_hints(parameter.annotation, include_extras=True)
            parameters += [
                inspect.Parameter(
                    field.name, parameter.KEYWORD_ONLY, default=field.default, annotation=hints[field.name]
                )
                for field in dataclasses.fields(parameter.annotation)
            ]
        else:
            parameters.append(parameter.replace(kind=parameter.KEYWORD_ONLY))

    @functools.wraps(command)
    def gathered(**values: Any) -> Any:
        for name, group in groups.items():
            values[name] = group(**{field.name: values.pop(field.name) for field in dataclasses.fields(group)})
        return command(**values)

    gathered.__signature__ = inspect.Signature(parameters)  # type: ignore[attr-defined]
    gathered.__annotations__ = {parameter.name: parameter.annotation for parameter in parameters}
    return gathered


Data = Annotated[Path | None, option("data", "The data folder; by default ~/.local/share/wakeline.", metavar="DIR")]
DatabaseUrl = Annotated[str | None, option("database-url", "PostgreSQL, instead of SQLite.", metavar="URL")]
PublicUrl = Annotated[str | None, option("public-url", "Where providers and people reach the server.", metavar="URL")]
AgentUid = Annotated[str, typer.Argument(metavar="AGENT", help="The agent's uid.")]
BindingName = Annotated[str, typer.Argument(metavar="BINDING", help="The binding's name.")]
Uuid = Annotated[str, typer.Argument(metavar="UUID", help="As the list shows it.")]
OnlyAgent = Annotated[str | None, option("agent", "Only this agent's.", metavar="UID")]
AsJson = Annotated[bool, option("json", "Print JSON.")]


@dataclass
class StoreOptions:
    data: Data = None
    database_url: DatabaseUrl = None

    def settings(self) -> "Settings":
        from wakeline.common.settings import load_settings

        return load_settings(**vars(self))


@dataclass
class ServeOptions(StoreOptions):
    host: Annotated[str, option("host", "The address to listen on.")] = "127.0.0.1"
    port: Annotated[int, option("port", "The port; 0 takes a free one.")] = 8470
    public_url: PublicUrl = None
    redis_url: Annotated[str | None, option("redis-url", "Redis, for several instances.", metavar="URL")] = None
