"""An audit record's details as one line, for the console and the command line."""

import json
from collections.abc import Mapping
from typing import Any


def details_text(details: Mapping[str, Any]) -> str:
    return "; ".join(f"{name}: {_value_text(value)}" for name, value in details.items())


def _value_text(value: Any) -> str:
    if isinstance(value, dict) and value.keys() == {"from", "to"}:
        return f"{_value_text(value['from'])} → {_value_text(value['to'])}"
    if value is None:
        return "-"
    return value if isinstance(value, str) else json.dumps(value, ensure_ascii=False)
