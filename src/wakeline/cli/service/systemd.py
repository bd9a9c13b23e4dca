"""Installs a service with systemd."""

import contextlib
import getpass
import os
import re
import socket
from pathlib import Path

from wakeline.cli.service.definition import Manager, Service, run, write_file
from wakeline.common.data_folder import DataFolder
from wakeline.errors import BadRequest

_SYSTEM_VARIABLES = Path("/etc/wakeline")
# A value may have several lines, and is passed over whole.
_VARIABLE = re.compile(r'(?ms)^(\w+)="(?:[^"\\]|\\.)*"')


class Systemd(Manager):
    @property
    def definition(self) -> Path:
        configuration = Path(os.environ.get("XDG_CONFIG_HOME") or Path.home() / ".config")
        folder = Path("/etc/systemd/system") if self.system else configuration / "systemd/user"
        return folder / f"{self.name}.service"

    @property
    def _socket(self) -> Path:
        return self.definition.with_suffix(".socket")

    @property
    def _systemctl(self) -> list[str]:
        return ["systemctl", "--system" if self.system else "--user"]

    def install(self, service: Service) -> list[str]:
        run(*self._systemctl, "show-environment")  # Nothing is written if systemd does not answer.
        if not self.system:
            DataFolder(service.private_folder).create()
        variables = (_SYSTEM_VARIABLES if self.system else service.private_folder) / f"{self.name}.env"
        wanted_socket = self.socket_unit(*service.address) if service.address else None
        # A socket that stays the same is left open, so that no call is refused while the service restarts.
        if self._socket.exists() and self._socket.read_text() != wanted_socket:
            self._stop()
            self._socket.unlink()
        self._remove_variables()  # With another data folder, the old secrets would be left behind.
        write_file(variables, os.fsencode(environment_file(service.variables)), 0o600)
        write_file(self.definition, os.fsencode(self.service_unit(service, variables)))
        if wanted_socket:
            write_file(self._socket, wanted_socket.encode())
        run(*self._systemctl, "daemon-reload")
        run(*self._systemctl, "reset-failed", self.definition.name, check=False)
        run(*self._systemctl, "enable", self.definition.name)
        if not run(*self._systemctl, "restart", self.definition.name, check=False):
            self._stop()
            logs = f"wakeline service logs --name {self.name}{' --system' if self.system else ''}"
            raise BadRequest(f"The service did not start. Is the port or the data folder in use? `{logs}` says why")
        lingers = self.system or Path("/var/lib/systemd/linger", getpass.getuser()).exists()
        if lingers or run("loginctl", "--no-ask-password", "enable-linger", check=False):
            return []
        return ["It stops when you log out. To keep it running, have root run `loginctl enable-linger` for your user."]

    def uninstall(self) -> None:
        self._stop()
        run(*self._systemctl, "disable", self.definition.name)
        self._remove_variables()
        for file in (self.definition, self._socket):
            file.unlink(missing_ok=True)
        run(*self._systemctl, "daemon-reload")

    def variable_names(self) -> set[str]:
        file = self._variables_file()
        with contextlib.suppress(OSError):
            return set(_VARIABLE.findall(file.read_text(errors="replace"))) if file else set()
        return set()

    def _variables_file(self) -> Path | None:
        """The one that `install` wrote. A unit that someone wrote by hand may name a file of their own."""
        with contextlib.suppress(OSError):
            named = re.search(r"(?m)^EnvironmentFile=(.*)", self.definition.read_text(errors="surrogateescape"))
            if named and named[1].endswith(f"/{self.name}.env"):
                return Path(named[1].replace("%%", "%"))
        return None

    def _remove_variables(self) -> None:
        if file := self._variables_file():
            file.unlink(missing_ok=True)

    def _stop(self) -> None:
        run(*self._systemctl, "stop", self._socket.name, self.definition.name, check=False)

    def status_command(self) -> list[str]:
        return [*self._systemctl, "status", "--no-pager", self.definition.name]

    def logs_command(self, lines: int, *, follow: bool) -> list[str]:
        unit = f"--{'unit' if self.system else 'user-unit'}={self.definition.name}"
        return ["journalctl", unit, "--no-pager", "--output=cat", f"--lines={lines}", *(["--follow"] if follow else [])]

    def service_unit(self, service: Service, variables: Path) -> str:
        needs = [f"Requires={self._socket.name}", f"After={self._socket.name}"] if service.address else []
        # A start may wait for a long migration.
        kind = ["Type=notify", "WatchdogSec=60", "TimeoutStartSec=30min"] if service.address else ["Type=exec"]
        lines = [
            "[Unit]",
            "Description=Wakeline",
            *(["Wants=network-online.target", "After=network-online.target"] if self.system else []),
            *needs,
            "",
            "[Service]",
            *kind,
            *([f"User={service.user}"] if service.user else []),
            f"WorkingDirectory={_path(service.directory)}",
            f"EnvironmentFile={_path(variables)}",
            f"ExecStart={' '.join(map(_argument, service.command))}",
            "Restart=always",
            "RestartSec=2",
            "# Wakeline ends its agents' processes itself, and hands their turns back.",
            "KillMode=mixed",
            "TimeoutStopSec=60",
            "",
            "[Install]",
            f"WantedBy={'multi-user' if self.system else 'default'}.target",
        ]
        return "\n".join(lines) + "\n"

    def socket_unit(self, host: str, port: int) -> str:
        try:
            address = host if ":" in host else socket.gethostbyname(host or "0.0.0.0")
        except (OSError, UnicodeError):
            raise BadRequest(f"--host {host} is not an address of this machine") from None
        listen = f"[{address}]:{port}" if ":" in address else f"{address}:{port}"
        return f"[Unit]\nDescription=Wakeline's socket\n\n[Socket]\nListenStream={listen}\nBacklog=16384\nNoDelay=yes\n"


def environment_file(variables: dict[str, str]) -> str:
    escaped = {name: re.sub(r'([\\"`$])', r"\\\1", value) for name, value in variables.items()}
    return "".join(f'{name}="{value}"\n' for name, value in escaped.items())


def _argument(text: str) -> str:
    """systemd expands `%` and `$` even between quotes."""
    escaped = re.sub(r'[\x00-\x1f"\\]', lambda found: f"\\x{ord(found[0]):02x}", text)
    return '"' + escaped.replace("%", "%%").replace("$", "$$") + '"'


def _path(path: Path) -> str:
    if not str(path).isprintable():
        raise BadRequest(f"systemd cannot use the path {str(path)!r}")
    return str(path).replace("%", "%%")
