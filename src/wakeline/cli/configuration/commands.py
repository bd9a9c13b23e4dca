"""`wakeline export`, `wakeline apply` and `wakeline schema`."""

from pathlib import Path
from typing import Annotated

import typer

from wakeline.cli.admin import AdminOptions, v1
from wakeline.cli.options import SET_UP, AsJson, expand
from wakeline.cli.output import print_json, say

app = typer.Typer()


@app.command(rich_help_panel=SET_UP)
@expand
def export(server: AdminOptions) -> None:
    """Print the agents, bindings, budgets and schedules as TOML, without secrets."""
    from wakeline.cli.configuration.writing import as_toml

    # `say` escapes control characters in a form that TOML's strings share.
    say(as_toml(server.request("GET", v1("configuration"))["configuration"]).rstrip("\n"))


@app.command(rich_help_panel=SET_UP)
@expand
def apply(
    file: Annotated[Path, typer.Argument(metavar="FILE", help="A TOML file, or - for stdin.")],
    server: AdminOptions,
    # These two have no variables, so that a forgotten one cannot delete things or make a run do nothing.
    dry_run: Annotated[bool, typer.Option("--dry-run", help="Show the difference, and change nothing.")] = False,
    prune: Annotated[bool, typer.Option("--prune", help="Also delete what the file does not have.")] = False,
    as_json: AsJson = False,
) -> None:
    """Make the workspace what a configuration file says, all or nothing."""
    from wakeline.cli.configuration.reading import ConfigurationFile
    from wakeline.cli.configuration.writing import change_lines

    wanted = ConfigurationFile(file)
    with wanted.locating_mistakes():
        body = wanted.document | {"dry_run": dry_run, "prune": prune}
        changes = server.request("PUT", v1("configuration"), body)["changes"]
    if as_json:
        print_json(changes)
        return
    for line in change_lines(changes):
        say(line)
    count = f"{len(changes)} change{'' if len(changes) == 1 else 's'}"
    say("Nothing to change." if not changes else f"A dry run: {count} would be made." if dry_run else f"Made {count}.")


@app.command(rich_help_panel=SET_UP)
def schema() -> None:
    """Print the configuration file's JSON Schema, for editors."""
    from wakeline.cli.configuration.shape import json_schema

    print_json(json_schema())
