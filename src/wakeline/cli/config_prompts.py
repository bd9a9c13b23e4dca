"""Completes a provider's config for `wakeline connect`, prompting for missing fields at a terminal."""

import secrets
from collections.abc import Mapping
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import typer

from wakeline.cli.files import read_text
from wakeline.cli.options import folded
from wakeline.cli.output import Row, escape_controls, say
from wakeline.errors import BadRequest


@dataclass
class ConfigPrompts:
    schema: Row
    ways: list[Row]
    given: Mapping[str, Any]
    saved: Mapping[str, Any]
    """The fields that the binding has already. A secret's value is not known."""
    asks: bool
    generated: dict[str, str] = field(default_factory=dict)
    placeholders: list[str] = field(default_factory=list)
    """The secrets that were made up only to stand in until the provider has made its own."""

    def config(self) -> dict[str, Any]:
        """The config fields to set. A value of None unsets its field."""
        way = self._choose_way()
        others = {name for other in self.ways for name in other["needs"]} - set(way["needs"])
        values = dict.fromkeys(others & set(self.saved)) if way is not self._best_match(self.saved) else {}
        values |= {**way["sets"], **self.given}
        wanted = [name for name in [*self.schema.get("required", ()), *way["needs"]] if values.get(name) is None]
        missing = []
        for name in wanted:
            if answer := self.asks and self._ask(name, generable=name in way["generates"]):
                values[name] = answer
            elif name in self.saved:
                continue
            elif name in way["generates"]:
                # Hex is also valid base64, which some schemes want.
                values[name] = generated = way["generates"][name] + secrets.token_hex(24)
                if way.get("generates_placeholders"):
                    self.placeholders.append(name)
                else:
                    self.generated[name] = generated
            else:
                missing.append(f"`{name}` ({self._description(name)})")
        if missing:
            raise BadRequest(
                f"Still needed: {'; '.join(missing)}. Give each with --set, --set-file or --set-env,"
                " or run this in a terminal to be asked"
            )
        return values

    def _choose_way(self) -> Row:
        way = self._best_match(self.given, self.saved)
        if not self.asks or len(self.ways) == 1 or _match_score(way, self.given) > 0:
            return way
        numbered = {str(number): choice for number, choice in enumerate(self.ways, 1)}
        for number, choice in numbered.items():
            say(f"  {number}. {choice['label']}", err=True)
        usual = str(self.ways.index(way) + 1)
        while (number := typer.prompt("Which way", default=usual, err=True).strip()) not in numbered:
            say(f"Type a number from 1 to {len(numbered)}.", err=True)
        return numbered[number]

    def _best_match(self, *sources: Mapping[str, Any]) -> Row:
        return max(self.ways, key=lambda way: [_match_score(way, values) for values in sources])

    def _ask(self, name: str, *, generable: bool) -> str:
        spec = self.schema["properties"][name]
        in_file = "contentMediaType" in spec
        secret = any(kind.get("writeOnly") for kind in spec.get("anyOf", [spec]))
        fallback = "Enter keeps it" if name in self.saved else "Enter generates one" if generable else None
        notes = filter(None, [in_file and "the file's path", fallback])
        question = escape_controls(f"{self._description(name)}\n{name}" + "".join(f" ({note})" for note in notes))
        hidden = secret and not in_file
        while True:
            answer = str(typer.prompt(question, default="", show_default=False, hide_input=hidden, err=True)).strip()
            try:
                if answer or fallback:
                    return read_text(Path(answer)) if answer and in_file else answer
            except BadRequest:
                # The error does not quote the input, which may be the secret itself.
                say("That file cannot be read.", err=True)

    def _description(self, name: str) -> str:
        return str(self.schema["properties"][name].get("description", name))


def _match_score(way: Row, values: Mapping[str, Any]) -> int:
    """How many of `values` point to this way, or -1 if one rules it out."""
    chosen = [folded(str(values[name])) == value for name, value in way["sets"].items() if values.get(name)]
    return len(chosen) + sum(bool(values.get(name)) for name in way["needs"]) if all(chosen) else -1
