"""What a service runs, and what every service manager offers."""

import os
import re
import subprocess
from abc import ABC, abstractmethod
from collections.abc import Collection
from dataclasses import dataclass
from pathlib import Path

from wakeline.errors import BadRequest

# A service starts with a bare environment, so it is given the variables that Wakeline and its agents read.
_KEPT_VARIABLE = re.compile(
    r"(WAKELINE|ANTHROPIC|CLAUDE|OPENAI|CODEX)_\w+|PATH|LANG|TZ|XDG_DATA_HOME|SSL_CERT_(FILE|DIR)"
    r"|(?i:(https?|all|no)_proxy)",
    re.ASCII,
)


@dataclass(frozen=True)
class Service:
    command: list[str]
    directory: Path
    variables: dict[str, str]
    private_folder: Path
    """A data folder, which agents cannot read."""
    address: tuple[str, int] | None
    """Where a gateway listens. None for a daemon."""
    user: str | None


def kept_variables(also: Collection[str]) -> dict[str, str]:
    return {name: value for name, value in os.environ.items() if name in also or _KEPT_VARIABLE.fullmatch(name)}


class Manager(ABC):
    def __init__(self, name: str, *, system: bool) -> None:
        self.name, self.system = name, system

    @property
    @abstractmethod
    def definition(self) -> Path:
        """The file that exists while the service is installed."""

    @abstractmethod
    def install(self, service: Service) -> list[str]:
        """Starts the service, or restarts it with the new definition. Returns what the user should know."""

    @abstractmethod
    def variable_names(self) -> set[str]:
        """Those of the service as it is installed now."""

    @abstractmethod
    def uninstall(self) -> None: ...

    @abstractmethod
    def status_command(self) -> list[str]: ...

    @abstractmethod
    def logs_command(self, lines: int, *, follow: bool) -> list[str]: ...


def run(*command: str, check: bool = True) -> bool:
    try:
        done = subprocess.run(command, capture_output=True, errors="replace")
    except OSError as error:
        if check:
            raise BadRequest(f"{command[0]} cannot be run: {error.strerror}") from None
        return False
    if check and done.returncode:
        raise BadRequest(f"`{' '.join(command)}` failed: {done.stderr.strip()}")
    return not done.returncode


def write_file(path: Path, content: bytes, mode: int = 0o644) -> None:
    try:
        path.parent.mkdir(parents=True, exist_ok=True)
        path.unlink(missing_ok=True)
        with open(os.open(path, os.O_WRONLY | os.O_CREAT | os.O_EXCL, mode), "wb") as file:
            file.write(content)
    except OSError as error:
        raise BadRequest(f"{path} cannot be written: {error.strerror}") from None
