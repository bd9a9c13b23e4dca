"""What the conversation is shown of a coding agent's tool calls, and what it is not."""

import pytest

from wakeline.agent.redaction import secrets_in
from wakeline.agent.runners.descriptions import Describer

ENVIRONMENT = {"DB_PASSWORD": "plum", "ANYTHING": "orchard-gate", "HOME": "/home/someone", "LANG": "en_US.UTF-8"}


@pytest.fixture
def describer(tmp_path):
    (tmp_path / "src").mkdir()
    return Describer(tmp_path, secrets_in(ENVIRONMENT))


@pytest.mark.parametrize(
    ("command", "shown"),
    [
        ("npm test", "npm test"),
        ("/bin/bash -lc 'cd src && pytest -q tests/test_a.py::test_b'", "cd src && pytest -q tests/test_a.py"),
        ("python -m pytest --maxfail=1 | tail -n 20", "python -m pytest --maxfail… | tail -n 20"),
        ("KEY=x exec sleep 600", "… exec sleep 600"),
        ("git clone https://me:x@example.com/a/b?c=d", "git clone https://example.com/…"),
        ("git commit -m 'Fix it'", "git commit -m …"),
        ("cat > notes.md <<EOF\nx\nEOF", "cat > notes.md …"),
    ],
)
def test_a_command_shows_its_outline(describer, command, shown):
    assert describer.tool_call("Bash", {"command": command}) == f"Running `{shown}`"


@pytest.mark.parametrize(
    "command",
    [
        "TOKEN=hunter deploy",
        "export A='x hunter'; deploy",
        "env A=hunter deploy",
        "curl -H 'X-Custom: hunter' https://example.com",
        "curl -u me:hunter example.com",
        "curl https://hunter@example.com/hunter?a=hunter#hunter",
        "curl https://hunter:12/hunter@example.com",
        "curl https://example.com?a=b@hunter.example",
        "psql postgresql://me:hun@hunter@db/app",
        "mysql -phunter",
        "mysql -p hunter",
        "gh --anything hunter",
        "deploy --password=hunter --token hunter.json",
        "echo hunter | docker login --password-stdin",
        "docker login hunter",
        "aws configure set region hunter",
        "redis-cli AUTH hunter",
        "deploy <<< hunter",
        "deploy <<EOF\nhunter\nEOF",
        "deploy \\\n hunter\nhunter",
        "deploy $(echo a; hunter)",
        "deploy ';' hunter",
        "deploy # a; hunter",
        "deploy 'a; hunter",
        'sh -c "deploy hunter"',
        "sudo -p hunter ls",
        "make plum orchard-gate",
        "cat ghp_hunter0123456789.txt",
        "deploy \x00hunter " + "hunter" * 100_000,
    ],
    ids=lambda command: ascii(command[:40]),
)
def test_a_command_shows_no_secret(describer, command):
    shown = describer.tool_call("shell", {"command": command})
    assert shown.startswith("Running") and not any(secret in shown for secret in ("hunter", "plum", "orchard"))


def test_other_tools_show_their_file_or_pattern_and_unknown_ones_only_their_name(describer, tmp_path):
    calls = {
        "Reading `src/a.py`": ("Read", {"file_path": str(tmp_path / "src/a.py")}),
        "Editing `a`, `…/b`, `c` and 1 more": ("apply_patch", {"paths": ["a", "/home/someone/b", "c", "d"]}),
        "Writing a file": ("Write", {"file_path": 7}),
        "Searching for `def 'main`": ("Grep", {"pattern": "def\n`main"}),
        "Searching for `…`": ("search", {"query": "orchard-gate"}),
        "Fetching `https://example.com/…`": ("WebFetch", {"url": "https://example.com/?key=x"}),
        "Running `git status`": ("execute", {"title": "`git status`"}),
        "Running `ls src`": ("execute", {"command": ["ls", "src"]}),
        "Using `vault: write`": ("mcp__vault__write", {"command": "x", "path": "y"}),
    }
    assert [describer.tool_call(*call) for call in calls.values()] == list(calls)


def test_narration_is_one_line_of_text_without_secrets(describer):
    said = "First.\n\n# See *my_file* and `a.py`,\n[x](y) with password: hunter and `mysql -phunter`\n```\nhunter"
    assert describer.narration(said) == r"\# See \*my_file\* and `a.py`, \[x\](y) with password: … and `mysql -p…`"
