import pytest
import typer
from typer.testing import CliRunner

from wakeline.cli.options import expand
from wakeline.cli.runner_options import RunnerOptions
from wakeline.errors import BadRequest


def rules(variable, *arguments):
    app, seen = typer.Typer(), []

    @app.command()
    @expand
    def command(options: RunnerOptions):
        seen.append(options.allow_tool)

    CliRunner().invoke(app, arguments, env={"WAKELINE_ALLOW_TOOL": variable}, catch_exceptions=False)
    return seen[0]


@pytest.mark.parametrize(
    ("variable", "expected"),
    [
        ("Read Edit", ["Read", "Edit"]),
        ("Bash(git status:*) Read", ["Bash(git status:*)", "Read"]),
        ("Read, Bash(echo  'a, (b)')\r\nEdit", ["Read", "Bash(echo  'a, (b)')", "Edit"]),
        ("'Bash(npm run:*)' \"Web search\"", ["Bash(npm run:*)", "Web search"]),
    ],
)
def test_the_variable_takes_rules_with_spaces(variable, expected):
    assert rules(variable) == expected


def test_the_option_wins_and_is_not_split():
    assert rules("Read", "--allow-tool", "Web search") == ["Web search"]


def test_an_unclosed_rule_is_refused():
    with pytest.raises(BadRequest, match=r"lacks a closing \)"):
        rules("Bash(git status Edit")
