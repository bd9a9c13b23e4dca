"""Writes an exported configuration as TOML, and the changes that applying one makes as lines of text."""

import json
import re
from collections.abc import Iterator, Mapping, Sequence
from typing import Any

import tomlkit

_MARKS = {"add": "+", "change": "~", "delete": "-"}
# Any other table is written within one line.
_SECTIONS = ("agents", "bindings", "schedules")
_MAX_VALUE_LENGTH = 200


def as_toml(configuration: dict[str, Any]) -> str:
    """Each secret becomes a reference to a variable of its own."""
    variables: set[str] = set()
    for uid, agent in configuration["agents"].items():
        for name, binding in agent.get("bindings", {}).items():
            for field in binding.pop("kept_secrets", ()):
                variable = re.sub(r"[^A-Z0-9]+", "_", f"{uid}_{name}_{field}".upper()).strip("_")
                variable = f"_{variable}" if variable[0].isdigit() else variable
                while variable in variables:
                    variable += "_2"
                variables.add(variable)
                binding.setdefault("config", {})[field] = {"env": variable}
    return tomlkit.dumps(_table(configuration)).lstrip("\n")


def _table(fields: Mapping[str, Any]) -> Any:
    table = tomlkit.table()
    for name, value in fields.items():
        if name in _SECTIONS:
            table[name] = section = tomlkit.table(is_super_table=True)
            section.update({key: _table(item) for key, item in value.items()})
        elif name == "config":
            table[name] = section = tomlkit.table()
            section.update({key: _value(item) for key, item in value.items()})
        else:
            table[name] = _value(value)
    return table


def _value(value: Any) -> Any:
    if isinstance(value, dict):
        inline = tomlkit.inline_table()
        inline.update({key: _value(item) for key, item in value.items() if item is not None})
        return inline
    if isinstance(value, list):
        array = tomlkit.array()
        array.extend(map(_value, value))
        return array
    return int(value) if isinstance(value, float) and value.is_integer() else value


def change_lines(changes: Sequence[Mapping[str, Any]]) -> Iterator[str]:
    for change in changes:
        yield f"{_MARKS[change['action']]} {change['path']}"
        for field in change["fields"]:
            old = f"{_shown(field['old'])} → " if change["action"] == "change" else ""
            yield f"    {field['name']}: {old}{_shown(field['new'])}"
        for kind, url in change["webhook_urls"].items():
            yield f"    URL for {kind}: {url}"


def _shown(value: object) -> str:
    text = "none" if value is None else json.dumps(value, ensure_ascii=False)
    return text if len(text) <= _MAX_VALUE_LENGTH else f"{text[:_MAX_VALUE_LENGTH]}…"
