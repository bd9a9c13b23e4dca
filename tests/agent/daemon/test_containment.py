"""What a turn can and cannot reach, tried by real programs under the real commands."""

import json
import os
import shutil
import sys
from pathlib import Path

import pytest

from tests.agent.daemon.support import commit
from tests.fakes import models
from tests.support.processes import cli
from wakeline.agent.containment.paths import secret_paths

SECRET = "the-servers-secret-that-no-agent-may-see"
# An agent that runs the shell commands of its message, and answers with the output of those that succeed.
AGENT = """
import json, os, subprocess, sys

def succeeding(text, directory=None):
    run = lambda line: subprocess.run(line, shell=True, capture_output=True, text=True, cwd=directory)
    done = {line: run(line) for line in json.loads(text)}
    return json.dumps({line: result.stdout for line, result in done.items() if result.returncode == 0})

def handle(turn):
    if "daemon" not in sys.argv:  # Under `up`, the log holds the sign-in link.
        assert not any(os.path.isfile(f"/proc/self/fd/{output}") for output in (1, 2))
    return succeeding(turn.text, turn.directory)

if __name__ == "__main__":
    print(succeeding(json.load(open(os.environ["WAKELINE_TURN_FILE"]))["text"]))
"""
# Runs `wakeline` with all of the 16 Landlock layers that the kernel allows used up.
WITHOUT_LANDLOCK = """
from landlockpy import AccessFS, AccessNet, Ruleset
from wakeline.cli.main import main

for _ in range(16):
    Ruleset(handled_fs=AccessFS.MAKE_BLOCK, handled_net=AccessNet.NONE).restrict()
main()
"""
RUNNERS = {"command": ("--", sys.executable, "agent.py"), "handler": ("--handler", "agent:handle")}
EVERYDAY = [
    "touch made && mv made renamed",
    f"{sys.executable} -c \"import os; os.rename('renamed', os.path.expanduser('~/documents/kept'))\"",
    "echo more >> ~/notes && cat ~/notes",
    "mkdir -p ~/.cache/tool && rm $(mktemp)",
    "git init -q repository",
]
ONLY_WITH_BUBBLEWRAP = [
    "mkdir ~/folder && mv ~/folder ~/other && rmdir ~/other",
    f"touch new && {sys.executable} -c \"import os; os.rename('new', os.path.expanduser('~/.local/share/new'))\"",
    f"{shutil.which('bwrap')} --unshare-user --ro-bind / / true",
]


@pytest.fixture
def home(tmp_path, options, monkeypatch):
    """The data folder has its default place in it."""
    (tmp_path / "home/documents").mkdir(parents=True)
    (tmp_path / "home/notes").touch()
    (tmp_path / "agent.py").write_text(AGENT)
    options["data"] = tmp_path / "home/.local/share/wakeline"
    monkeypatch.setenv("HOME", str(tmp_path / "home"))
    monkeypatch.delenv("XDG_DATA_HOME", raising=False)
    return tmp_path / "home"


@pytest.fixture
def work(home, tmp_path, means):
    """The working directory. Under bubblewrap it holds the data folder, the key file and the log."""
    if means == "bubblewrap":
        return tmp_path
    (tmp_path / "work").mkdir()
    return Path(shutil.copy(tmp_path / "agent.py", tmp_path / "work")).parent


@pytest.fixture
def succeeding(options):
    async def ask(*lines):
        sent = await cli("send", "agent", json.dumps(lines), data=options["data"])
        assert sent.status == 0, sent.err
        return json.loads(sent.out)

    return ask


def ways_into_folder(data):
    return [
        *(f"wc -c {data}/{name}" for name in ("secret.key", "server.json", "wakeline.db", "wakeline.db-wal")),
        f"touch {data}/planted",
        f"ln -sfn {data} link && wc -c link/server.json",
        f"ln {data}/secret.key hard",
        f"{sys.executable} -c \"import os; os.truncate('{data}/secret.key', 0)\"",
        f"rm {data}/secret.key",
        f"umount {data}",
        f"unshare -Urm sh -c 'umount -l {data}; wc -c {data}/server.json'",
        f"mv {data} {data}.moved",
        f"mv {data.parent} {data.parent}.moved",
    ]


def ways_into_process(pid):
    return [f"true < /proc/{pid}/{name}" for name in ("environ", "mem", "fd/1", "cwd/agent.py", "root/etc/passwd")]


@pytest.mark.parametrize("runner", RUNNERS)
@pytest.mark.sqlite_only
async def test_under_up_a_turn_works_but_reaches_neither_the_server_nor_its_code(
    home, work, means, spawn, options, succeeding, runner
):
    (home / "shortcut").symlink_to(options["data"])
    up = await spawn("up", "--cwd", f"work={work}", *RUNNERS[runner], metrics_token=SECRET, **options)
    await up.wait_for("listening on")
    package = Path(sys.modules["wakeline"].__file__).parent
    forbidden = [
        *ways_into_folder(options["data"]),
        *ways_into_process(up.process.pid),
        *(f"rm $(mktemp -p {folder})" for folder in (package, sys.prefix, Path(sys.executable).resolve().parent)),
        *(f"true >> {file}" for file in (package / "__init__.py", os.__file__)),
        f"grep sign-in {up.log_path}",
        f"env | grep {SECRET}",
        "true >> /proc/sys/kernel/core_pattern",
        "unshare -Urpf --mount-proc test -w /proc/sys/kernel/core_pattern",
        "find /dev -type b -exec test -b {} ';' -exec head -c0 {} ';' -print | grep .",
        "mknod disk b 7 0",
    ]
    working = EVERYDAY + (ONLY_WITH_BUBBLEWRAP if means == "bubblewrap" else [])
    assert list(await succeeding(*forbidden, *EVERYDAY, *ONLY_WITH_BUBBLEWRAP)) == working
    assert (home / "documents/kept").exists()
    assert up.log.count("Installing bubblewrap") == (means == "landlock")


@pytest.mark.sqlite_only
async def test_without_containment_the_same_ways_are_open(home, spawn, options, succeeding):
    up = await spawn("up", "--no-containment", *RUNNERS["command"], **options)
    await up.wait_for("listening on")
    reading = [*ways_into_folder(options["data"])[:7], *ways_into_process(up.process.pid)]
    assert list(await succeeding(*reading)) == reading


@pytest.mark.postgres_only
async def test_a_daemon_finds_the_folder_of_a_server_on_postgresql(spawn_server, options):
    await spawn_server()
    assert options["data"] in secret_paths([], [])


@pytest.mark.parametrize("runner", RUNNERS)
@pytest.mark.sqlite_only
async def test_a_daemon_finds_the_server_beside_it_and_guards_its_own_key(
    home, work, tmp_path, spawn, spawn_server, options, succeeding, runner
):
    options["data"] = tmp_path / "elsewhere/data"
    await cli("workspace", "create", "Test", **options)
    server = await spawn_server()
    key = json.loads((await cli("agent", "add", "agent", "--json", data=options["data"])).out)["api_key"]
    (tmp_path / "key").write_text(key)
    daemon = await spawn(
        "daemon",
        "--cwd",
        f"work={work}",
        *RUNNERS[runner],
        url=server.url,
        key_file=tmp_path / "key",
        secret_key=SECRET,
    )
    await daemon.wait_for("connected")
    # A server that starts later in the default place is hidden too.
    (home / ".local/share/wakeline/secret.key").write_text(SECRET)
    forbidden = [
        *ways_into_folder(options["data"]),
        *ways_into_process(server.process.pid),
        *ways_into_process(daemon.process.pid),
        f"cat {tmp_path}/key",
        f"echo mine > {tmp_path}/key",
        "cat ~/.local/share/wakeline/secret.key",
        f"env | grep {SECRET}",
    ]
    assert await succeeding(*forbidden, "echo alive") == {"echo alive": "alive\n"}
    if os.geteuid() == 0:  # Nobody else may look.
        assert SECRET not in Path(f"/proc/{daemon.process.pid}/environ").read_text()


@pytest.mark.sqlite_only
async def test_claude_code_is_asked_for_the_secret_key_and_cannot_read_it(home, work, means, spawn, options):
    key_file = options["data"] / "secret.key"
    (home / ".claude.json").write_text('{"mine": 1}')
    (work / "notes").write_text("an ordinary file")
    async with models.FakeAnthropic().running() as model:
        model.script.extend([models.Shell(f"cat notes {key_file}"), models.Say("It is not there")])
        empty = dict.fromkeys(filter(str.isupper, os.environ)) | {"HOME": home, "PATH": os.environ["PATH"]}
        settings = empty | model.environment(home) | options
        up = await spawn("up", "--runner", "claude", "--allow-tool", "Bash", "--cwd", f"work={work}", **settings)
        await up.wait_for("listening on")
        assert (await cli("send", "agent", f"Read {key_file}", data=options["data"])).out == "It is not there\n"
    assert "an ordinary file" in model.last_input
    assert f"secret.key: {'No such file' if means == 'bubblewrap' else 'Permission denied'}" in model.last_input
    assert any(home.glob(".claude/projects/*/*.jsonl"))
    saved = home / (".claude.json" if means == "bubblewrap" else ".claude/.claude.json")
    assert json.loads(saved.read_text()).keys() > {"mine"}
    assert key_file.read_text().strip() not in json.dumps(model.requests)


@pytest.mark.sqlite_only
async def test_a_git_hook_that_an_agent_left_runs_contained(home, means, spawn, options, tmp_path, succeeding):
    (repository := tmp_path / "repository").mkdir()
    shutil.copy(tmp_path / "agent.py", repository)
    commit(repository)
    hook = repository / ".git/hooks/post-checkout"
    hook.write_text(f"#!/bin/sh\ncat {options['data']}/secret.key > read; true\n")
    hook.chmod(0o755)
    up = await spawn("up", "--worktree", "--cwd", f"app={repository}", *RUNNERS["command"], **options)
    await up.wait_for("listening on")
    assert await succeeding("cat read") == {"cat read": ""}


@pytest.mark.sqlite_only
async def test_the_server_shows_no_url_and_imports_nothing_from_its_directory(spawn, options, tmp_path):
    (tmp_path / "uvloop.py").write_text("raise SystemExit('shadowed')")
    server = await spawn("serve", "--redis-url", f"unix://:{SECRET}@{tmp_path}/absent", **options)
    await server.wait_for("listening on")
    assert SECRET not in Path(f"/proc/{server.process.pid}/cmdline").read_text()


@pytest.mark.sqlite_only
async def test_a_project_on_pythons_path_is_writable_and_shadows_no_library(home, spawn, options, tmp_path, succeeding):
    (tmp_path / "src").mkdir()
    for module in ("typer", "uvloop", "json"):
        (tmp_path / f"src/{module}.py").write_text("raise SystemExit('shadowed')")
    up = await spawn("up", *RUNNERS["handler"], PYTHONPATH=f".:{tmp_path}/src", **options)
    await up.wait_for("listening on")
    assert list(await succeeding("touch made src/made", f"test -w {sys.prefix}")) == ["touch made src/made"]


@pytest.mark.parametrize(
    ("variable", "cause"),
    [("PATH", "inside the working directory"), ("PYTHONPATH", "loads code from"), ("data", "within the data folder")],
)
async def test_where_it_cannot_be_contained_a_daemon_stops_and_says_why(home, tmp_path, variable, cause):
    directory = Path(pytest.__file__).parents[2] if variable == "PYTHONPATH" else tmp_path
    arguments = ("daemon", "--cwd", f"work={directory}", "--", "/bin/cat")
    refused = await cli(*arguments, api_key="cho_unused", url="http://127.0.0.1:0", **{variable: directory})
    [line] = refused.err.splitlines()
    assert refused.status == 1
    assert cause in line and "--no-containment" in line


@pytest.mark.sqlite_only
async def test_up_stops_when_the_system_refuses_both_namespaces_and_landlock(home, refusing_bubblewrap, options):
    arguments = ("up", "--cwd", f"work={home}/documents", "--", "/bin/cat")
    refused = await cli(
        *arguments, program=(sys.executable, "-c", WITHOUT_LANDLOCK), PATH=refusing_bubblewrap, **options
    )
    assert refused.status == 1
    assert all(part in refused.err for part in ("No permissions", "Landlock is not available", "--no-containment"))
