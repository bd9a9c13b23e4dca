"""Reads a configuration file, and the secrets that it refers to. Every mistake is reported with its line."""

import contextlib
import datetime
import os
import re
import tomllib
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from pydantic import ValidationError

from wakeline.cli.configuration.lines import line_of
from wakeline.cli.configuration.shape import daemon_model
from wakeline.cli.files import read_text
from wakeline.cli.output import say
from wakeline.cli.runner_options import RunnerOptions
from wakeline.errors import BadRequest, Refusal, describe_problems
from wakeline.server.ops.configuration.changes import FIELD_IN_MESSAGE
from wakeline.server.ops.configuration.document import Configuration
from wakeline.wire.text import without_bom
from wakeline.workspace.identity.names import fold

_MAX_LENGTH = 1 << 20


class ConfigurationFile:
    def __init__(self, path: Path) -> None:
        self.path, self._text = path, read_text(path)
        self._folder = path.expanduser().absolute().parent
        self.variables: set[str] = set()
        self.secret_files: list[Path] = []
        """With `variables`, where the file's secrets come from. An agent must not reach them."""
        self.daemons: dict[str, RunnerOptions] = {}
        """By agent uid."""
        if len(self._text) > _MAX_LENGTH:
            raise BadRequest(f"{path} may have at most {_MAX_LENGTH:,} characters")
        try:
            self.document = _with_times_as_text(tomllib.loads(self._text))
        except (tomllib.TOMLDecodeError, RecursionError) as error:
            raise BadRequest(f"{path} is not valid TOML: {error}") from None
        with self.locating_mistakes():
            for uid, agent in _tables(self.document, "agents"):
                if "daemon" in agent:
                    self.daemons[fold(uid)] = self._daemon(f"agents.{uid}.daemon", agent.pop("daemon"))
                for name, binding in _tables(agent, "bindings"):
                    self._resolve_references(f"agents.{uid}.bindings.{name}.config", binding)
            with _described(""):
                Configuration.model_validate(self.document)

    @contextlib.contextmanager
    def locating_mistakes(self) -> Iterator[None]:
        """Puts the file's name and line before each key that a refusal starts with."""

        def with_line(found: re.Match[str]) -> str:
            line = line_of(self._text, found[1])
            return f"{self.path}:{line}: {found[0]}" if line else found[0]

        try:
            yield
        except Refusal as refusal:
            if refusal.status not in (400, 422):
                raise
            raise BadRequest(FIELD_IN_MESSAGE.sub(with_line, refusal.message)) from None

    def _daemon(self, path: str, table: object) -> RunnerOptions:
        with _described(path):
            options = RunnerOptions(**daemon_model().model_validate(table).model_dump())
        pairs = (spec.partition("=") for spec in options.cwd or ())
        options.cwd = [f"{name}={self._beside(folder)}" if folder.strip() else name for name, _, folder in pairs]
        options.clone_into = options.clone_into and str(self._beside(options.clone_into))
        return options

    def _beside(self, name: str) -> Path:
        return self._folder / Path(name.strip()).expanduser()

    def _resolve_references(self, path: str, binding: dict[str, Any]) -> None:
        for field, reference in _tables(binding, "config"):
            match reference:
                case {"env": str(variable), **others} if not others:
                    self.variables.add(variable := variable.strip())
                    value, absence = without_bom(os.environ.get(variable, "")), f"{variable} is not set"
                case {"file": str(name), **others} if not others:
                    self.secret_files.append(file := self._beside(name))
                    try:
                        value, absence = read_text(file), f"{file} is empty"
                    except Refusal as refusal:
                        raise BadRequest(f"`{path}.{field}`: {refusal.message}") from None
                case _:
                    continue
            if value.strip():
                binding["config"][field] = value.strip()
            else:
                say(f"{absence}, so `{path}.{field}` keeps any value that is stored.", err=True)
                del binding["config"][field]
                binding["kept_secrets"] = [*binding.get("kept_secrets", ()), field]


def _tables(parent: dict[str, Any], key: str) -> list[tuple[str, dict[str, Any]]]:
    """The tables within `parent[key]`. Whatever has another shape is left for validation to report."""
    table = parent.get(key)
    return [(name, it) for name, it in table.items() if isinstance(it, dict)] if isinstance(table, dict) else []


def _with_times_as_text(value: Any) -> Any:
    """TOML has dates and times, which JSON lacks."""
    if isinstance(value, dict):
        return {key: _with_times_as_text(item) for key, item in value.items()}
    if isinstance(value, list):
        return [_with_times_as_text(item) for item in value]
    return value.isoformat() if isinstance(value, datetime.date | datetime.time) else value


@contextlib.contextmanager
def _described(prefix: str) -> Iterator[None]:
    try:
        yield
    except ValidationError as error:
        raise BadRequest(describe_problems(error.errors(), prefix)) from None
