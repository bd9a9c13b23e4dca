import re
from importlib.metadata import version
from pathlib import Path

import typer.main

from tests.support.processes import cli
from wakeline.cli.main import build_app
from wakeline.cli.output import print_table


def commands(group=None, words=()):
    for name, command in (group or typer.main.get_command(build_app())).commands.items():
        if hasattr(command, "commands"):
            yield from commands(command, (*words, name))
        elif not command.hidden:
            yield (*words, name), command


async def test_help_imports_nothing_slow():
    finished = await cli("--help", PYTHONPROFILEIMPORTTIME=1)
    imported = set(re.findall(r"\| +(\w+)", finished.err))
    assert "typer" in imported
    assert not imported & {"asyncio", "pydantic", "aiohttp", "sqlalchemy", "fastapi"}


def test_a_command_that_is_loaded_alone_is_the_same_command():
    among_all = dict(commands())
    for name in ("up", "serve", "daemon"):
        [(words, alone)] = commands(typer.main.get_command(build_app(name)))
        assert [it.opts for it in alone.params] == [it.opts for it in among_all[words].params]


async def test_version():
    assert (await cli("--version")).out == f"wakeline {version('wakeline')}\n"


def test_every_command_has_help_and_a_line_in_the_manual():
    manual = (Path(__file__).parents[2] / "docs" / "reference" / "commands.md").read_text()
    # The operations of a turn have a page of their own.
    named = {words[:1] if words[0] == "turn" else words: command for words, command in commands()}
    assert [words for words in named if not re.search(f"`{' '.join(words)}[` ]", manual)] == []
    assert [words for words, command in commands() if not command.help] == []


def test_every_list_can_be_json():
    lists = {words: [it.opts for it in command.params] for words, command in commands() if words[-1] == "list"}
    assert ("agent", "list") in lists
    assert [words for words, flags in lists.items() if words[0] != "turn" and ["--json"] not in flags] == []


def test_a_table_keeps_each_row_on_one_aligned_line(capsys):
    rows = [{"a": "日本語", "b": "x\ny\rz"}, {"a": "[b]", "b": "\u202e\x9b\ud800"}, {"a": None, "b": 0}]
    print_table(rows, {"a": "a", "b": "b"})
    assert capsys.readouterr().out == "A       B\n日本語  x y z\n[b]     \\u202e\\u009b\\ud800\n-       0\n"
