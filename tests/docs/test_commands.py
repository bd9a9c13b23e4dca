"""The `wakeline` commands in the docs' shell blocks use commands and options that exist."""

import re

import pytest
import typer

from tests.docs.pages import PAGES, ROOT
from wakeline.cli.main import build_app

CLI = typer.main.get_command(build_app())


def command_lines(page):
    blocks = "\n".join(re.findall(r"(?ms)^ *```sh\n(.*?)^ *```", page.read_text(encoding="utf-8")))
    unquoted = re.sub(r"""'[^'\n]*'|"[^"\n]*"|#.*| -- .*""", "", blocks.replace("\\\n", " "))
    return re.findall(
        r"(?m)(?:^ *|\$\(|=\S+ |/bin/)wakeline ([^|)\n]+)", unquoted.replace("scripts/run", "wakeline up")
    )


def is_valid(line):
    if service := re.fullmatch(r"(service install.*?) ((?:up|serve|daemon)\b.*)", line):
        return all(map(is_valid, service.groups()))
    command, words = CLI, line.split()
    while hasattr(command, "commands"):
        command = command.commands.get(words.pop(0)) if words else None
    known = {flag for param in command.params for flag in param.opts + param.secondary_opts} if command else set()
    return command is not None and {word.partition("=")[0] for word in words if word.startswith("--")} <= known


@pytest.mark.parametrize("page", list(filter(command_lines, PAGES)), ids=lambda page: str(page.relative_to(ROOT)))
def test_commands_and_options_exist(page):
    # The example of add-a-turn-tool.md exists only once the reader has added it.
    assert [line for line in command_lines(page) if not is_valid(line) and "search-conversation" not in line] == []


def test_a_stale_command_is_noticed():
    assert is_valid("binding list --json")
    assert not any(map(is_valid, ["gone", "binding gone", "binding list --gone"]))
