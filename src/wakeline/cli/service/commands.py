"""The commands under `wakeline service`."""

import os
import re
import sys
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer

from wakeline.cli.options import expand, folded
from wakeline.cli.output import say
from wakeline.common.data_folder import default_data_folder
from wakeline.errors import BadRequest

if TYPE_CHECKING:
    from wakeline.cli.service.definition import Manager

app = typer.Typer(help="Keep Wakeline running, with systemd or launchd.", no_args_is_help=True)

_NAME = re.compile(r"wakeline(-[a-z0-9_-]{1,50})?")
_URL_WITH_PASSWORD = re.compile(r"://[^/@\s]*:[^/@\s]+@")


@dataclass
class ServiceOptions:
    system: Annotated[bool, typer.Option("--system", help="The machine's service, not this user's. Needs root.")] = (
        False
    )
    name: Annotated[str, typer.Option("--name", help="wakeline, or wakeline-WORD for a further one.")] = "wakeline"

    def manager(self) -> "Manager":
        from wakeline.cli.service.launchd import Launchd
        from wakeline.cli.service.systemd import Systemd

        if not _NAME.fullmatch(name := folded(self.name) or ""):
            raise BadRequest("--name is wakeline, or wakeline- and a word, such as wakeline-coder")
        return (Launchd if sys.platform == "darwin" else Systemd)(name, system=self.system)

    def installed(self) -> "Manager":
        if not (manager := self.manager()).definition.exists():
            raise BadRequest(f"There is no such service: {manager.definition} does not exist")
        return manager


@app.command(context_settings={"allow_interspersed_args": False})
@expand
def install(
    context: typer.Context,
    options: ServiceOptions,
    user: Annotated[str | None, typer.Option("--user", metavar="NAME", help="With --system: whom it runs as.")] = None,
    command: Annotated[
        list[str] | None, typer.Argument(metavar="[up|serve|daemon OPTION…]", help="What it runs; by default up.")
    ] = None,
) -> None:
    """Start a command as a service, now and at each boot. Run it again to change the command, or after an upgrade."""
    from wakeline.cli.service.definition import Service, kept_variables

    command, manager = command or ["up"], options.manager()
    given = _parse(context, command)
    if options.system != bool(user):
        raise BadRequest("--system and --user NAME go together")
    if user and not re.fullmatch(r"\w[\w.-]*", user):
        raise BadRequest("--user takes the name of a user of this machine")
    service = Service(
        command=[sys.executable, "-P", "-m", "wakeline", *command],
        directory=Path.cwd(),
        variables=kept_variables(_variables_named_in(given.get("config"))),
        private_folder=Path(given["data"] or default_data_folder()).expanduser().absolute(),
        address=(given["host"], given["port"]) if "port" in given else None,
        user=user,
    )
    if lost := sorted(manager.variable_names() - service.variables.keys()):
        say(f"The service loses {', '.join(lost)}. To keep one, set it and run this again.", err=True)
    remarks = manager.install(service)
    say(f"Installed {manager.definition}, and started it.")
    say(f"It has these of your variables: {', '.join(sorted(service.variables))}.")
    for remark in remarks:
        say(remark, err=True)


def _parse(context: typer.Context, command: list[str]) -> dict[str, Any]:
    """Reads the command as the service will, so that a mistake is reported now."""
    if command[0] not in ("up", "serve", "daemon"):
        raise BadRequest(f"A service runs up, serve or daemon, not {command[0]!r}")
    if any(_URL_WITH_PASSWORD.search(argument) for argument in command):
        raise BadRequest("Anyone can read a service's command. Put the URL with a password into its WAKELINE_ variable")
    root: Any = context.find_root().command
    given: dict[str, Any] = root.get_command(context, command[0]).make_context(command[0], command[1:]).params
    if given.get("port") == 0:
        raise BadRequest("A service needs a fixed --port")
    return given


def _variables_named_in(config: str | None) -> set[str]:
    from wakeline.cli.configuration.reading import ConfigurationFile

    return ConfigurationFile(Path(config)).variables if config else set()


@app.command()
@expand
def status(options: ServiceOptions) -> None:
    """Show whether the service runs. The exit status is 0 if it does."""
    _become(options.installed().status_command())


@app.command()
@expand
def logs(
    options: ServiceOptions,
    lines: Annotated[int, typer.Option("--lines", "-n", min=0, help="How many of the last lines.")] = 100,
    follow: Annotated[bool, typer.Option("--follow", "-f", help="Go on printing.")] = False,
) -> None:
    """Print the service's log."""
    _become(options.installed().logs_command(lines, follow=follow))


@app.command()
@expand
def uninstall(options: ServiceOptions) -> None:
    """Stop the service and remove it. The data folder stays."""
    options.installed().uninstall()
    say("Stopped and removed. The data folder is untouched.")


def _become(command: list[str]) -> None:
    try:
        os.execvp(command[0], command)
    except OSError as error:
        raise BadRequest(f"{command[0]} cannot be run: {error.strerror}") from None
