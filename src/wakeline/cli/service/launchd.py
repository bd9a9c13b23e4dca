"""Installs a service with launchd, on macOS."""

import contextlib
import os
import plistlib
from pathlib import Path
from typing import Any

from wakeline.cli.service.definition import Manager, Service, run, write_file


class Launchd(Manager):
    @property
    def definition(self) -> Path:
        folder = Path("/Library/LaunchDaemons") if self.system else Path.home() / "Library/LaunchAgents"
        return folder / f"{self.name}.plist"

    @property
    def _log(self) -> Path:
        return (Path("/") if self.system else Path.home()) / f"Library/Logs/{self.name}.log"

    @property
    def _domain(self) -> str:
        return "system" if self.system else f"gui/{os.getuid()}"

    def install(self, service: Service) -> list[str]:
        self._stop()
        write_file(self.definition, plistlib.dumps(self.properties(service)), 0o600)
        if not self._log.exists():
            write_file(self._log, b"", 0o600)
        if service.user:
            run("chown", service.user, str(self._log))
        run("launchctl", "bootstrap", self._domain, str(self.definition))
        return []

    def variable_names(self) -> set[str]:
        with contextlib.suppress(OSError, ValueError):
            return set(plistlib.loads(self.definition.read_bytes()).get("EnvironmentVariables", ()))
        return set()

    def uninstall(self) -> None:
        self._stop()
        self.definition.unlink()

    def _stop(self) -> None:
        run("launchctl", "bootout", f"{self._domain}/{self.name}", check=False)

    def status_command(self) -> list[str]:
        return ["launchctl", "list", self.name]  # `print` would show the variables, and so the secrets.

    def logs_command(self, lines: int, *, follow: bool) -> list[str]:
        return ["tail", "-n", str(lines), *(["-F"] if follow else []), str(self._log)]

    def properties(self, service: Service) -> dict[str, Any]:
        return {
            "Label": self.name,
            "ProgramArguments": service.command,
            "WorkingDirectory": str(service.directory),
            "EnvironmentVariables": service.variables,
            **({"UserName": service.user} if service.user else {}),
            "KeepAlive": True,
            "ExitTimeOut": 60,
            "StandardOutPath": str(self._log),
            "StandardErrorPath": str(self._log),
        }
