"""Builds the commands of `wakeline turn` from the descriptions of the turn tools."""

import json
import sys
from collections.abc import Callable, Iterable, MutableMapping
from inspect import Parameter, Signature
from typing import Annotated, Any

import typer
from typer.core import TyperGroup

from wakeline.cli.files import text_or_stdin
from wakeline.cli.options import option
from wakeline.cli.output import print_json
from wakeline.wire.turn import Command, ToolDescription

CallTool = Callable[[str, dict[str, Any]], Any]

_SCALARS = {"string": str, "integer": int, "number": float, "boolean": bool}
# The daemon sets these variables for every turn, so they must not fill in a tool's options of the same names.
_SET_BY_THE_DAEMON = ("url", "turn-token", "turn-file")


def add_tool_commands(commands: MutableMapping[str, Any], tools: Iterable[ToolDescription], call: CallTool) -> None:
    for tool in tools:
        if tool.command is None:
            continue
        group, _, name = tool.command.name.rpartition(" ")
        siblings = commands
        if group:
            siblings = commands.setdefault(group, TyperGroup(name=group, no_args_is_help=True)).commands
        siblings.setdefault(name, _build_command(name, tool, tool.command, call))


def _build_command(name: str, tool: ToolDescription, command: Command, call: CallTool) -> Any:
    fields: dict[str, Any] = tool.input_schema.get("properties", {})
    required = tool.input_schema.get("required", ())
    positional = [it for it in (*required, *command.positional) if _python_type(fields[it]) in (str, int, float)]

    def run(**given: Any) -> None:
        arguments = {field: given[f"{field}_"] for field in fields}
        arguments |= {it: text_or_stdin(arguments[it]) for it in positional if isinstance(arguments[it], str)}
        result = call(tool.name, arguments)
        if isinstance(result, bytes):
            sys.stdout.buffer.write(result)
        elif command.prints and result:
            print_json(result if command.prints is True else result[command.prints], indent=None)

    # Typer reads the command's parameters from this signature. The underscore allows a field named `from` or `in`.
    parameters = [
        Parameter(
            f"{field}_",
            Parameter.KEYWORD_ONLY,
            annotation=_annotation(field, schema, field in positional),
            default=Parameter.empty if field in required else None,
        )
        for field, schema in fields.items()
    ]
    run.__signature__ = Signature(parameters)  # type: ignore[attr-defined]
    run.__annotations__ = {parameter.name: parameter.annotation for parameter in parameters}
    app = typer.Typer(add_completion=False)
    app.command(name, help=tool.description, short_help=tool.description.partition(". ")[0].rstrip(".") + ".")(run)
    return typer.main.get_command(app)


def _annotation(field: str, schema: dict[str, Any], is_positional: bool) -> Any:
    kind, text = _python_type(schema), schema.get("description", "")
    if is_positional:
        return Annotated[kind, typer.Argument(metavar=field.upper(), help=text)]
    flag = field.replace("_", "-")
    more: dict[str, Any] = {"parser": json.loads, "metavar": "JSON"} if kind is None else {}
    if schema.get("default") is not None:
        more["show_default"] = str(schema["default"])
    declared = option(flag, text, off=f"no-{flag}" if kind is bool else None, **more)
    if flag in _SET_BY_THE_DAEMON:
        declared.envvar = None
    return Annotated[kind or str, declared]


def _python_type(schema: dict[str, Any]) -> Any:
    """The type that Typer parses a value as. None means that the value is given as JSON."""
    choices = [it for it in schema.get("anyOf", [schema]) if it.get("type") != "null"]
    if len(choices) != 1:
        return None
    if choices[0].get("type") == "array":
        return list[str] if choices[0].get("items", {}).get("type") == "string" else None
    return _SCALARS.get(choices[0].get("type"))
