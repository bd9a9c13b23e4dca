"""Real git repositories with local remotes, and a daemon whose runner only notes where it was run."""

import asyncio
import contextlib
import itertools
import subprocess

import pytest

from tests.fakes.slack import MEMBER
from tests.support.waiting import until
from wakeline.agent.daemon.core import Daemon
from wakeline.agent.daemon.settings import Settings
from wakeline.agent.runner import Runner

_IDENTITY = ("-c", "user.name=Test", "-c", "user.email=test@example.com", "-c", "protocol.file.allow=always")


def git(directory, *arguments):
    done = subprocess.run(["git", *_IDENTITY, *map(str, arguments)], cwd=directory, capture_output=True, text=True)
    assert done.returncode == 0, done.stderr
    return done.stdout.strip()


def commit_file(directory, name, text="text"):
    (directory / name).parent.mkdir(exist_ok=True)
    (directory / name).write_text(text)
    git(directory, "add", name)
    git(directory, "commit", "-qm", f"Write {name}")
    return git(directory, "rev-parse", "HEAD")


class Hosted:
    """A bare remote at `…/owner/name.git`, the daemon's clone of it, and a colleague's."""

    def __init__(self, folder, name="example/widgets"):
        self.name, self.url = name, folder / "host" / f"{name}.git"
        self.clone, self.colleague = (folder / owner / name.partition("/")[2] for owner in ("src", "colleague"))
        git(folder, "init", "-q", "--bare", "--initial-branch=trunk", self.url)
        git(folder, "clone", "-q", self.url, self.colleague)
        git(self.colleague, "switch", "-qC", "trunk")
        commit_file(self.colleague, ".gitignore", "node_modules/\n*.env\n")
        self.push("README", name)
        git(folder, "clone", "-q", self.url, self.clone)

    def push(self, name, text="text", to="refs/heads/trunk"):
        """A colleague commits on top of the ref, or of the default branch if the ref is new."""
        if known := git(self.colleague, "ls-remote", "origin", to, "HEAD"):
            git(self.colleague, "fetch", "-q", "origin", to if to in known else "HEAD")
            git(self.colleague, "reset", "-q", "--hard", "FETCH_HEAD")
        commit = commit_file(self.colleague, name, text)
        git(self.colleague, "push", "-q", "origin", f"HEAD:{to}")
        return commit

    def set_pull_request(self, number, commit):
        git(self.url, "update-ref", f"refs/pull/{number}/head", commit)

    def route(self, pull_request=None):
        head = {"head_ref": f"refs/pull/{pull_request}/head"} if pull_request else {}
        return {"repository": self.name, "clone_url": str(self.url), **head}


class Noting(Runner):
    """It stands where a coding runner does."""

    needs_directory_alone = works_on_code = True

    def __init__(self):
        self.turns, self.spares = [], []
        self.may_end = asyncio.Event()
        self.may_end.set()

    def expect_session(self, directory):
        self.spares.append(directory)

    async def run(self, turn):
        self.turns.append(turn)
        await self.may_end.wait()


class Team:
    def __init__(self, desk):
        self.desk, self.runner = desk, Noting()
        self._ids, self._daemons = itertools.count(), []

    async def start(self, *directories, runner=None, **settings):
        named = Settings(cwd=[f"{path.name}={path}" for path in directories], **settings)
        stop = asyncio.Event()
        running = asyncio.create_task(Daemon(self.desk.url, self.desk.key, runner or self.runner, named).run(stop))
        self._daemons.append((stop, running))

        async def connected():
            [agent] = (await self.desk.admin.request("GET", "/api/v1/agents"))["agents"]
            return len(agent["connections"]) == len(self._daemons)

        await until(connected)

    async def stop(self):
        while self._daemons:
            stop, running = self._daemons.pop()
            stop.set()
            await running

    async def post(self, channel, *, kind="im_group", route=None, reply_mode="none"):
        number = str(next(self._ids))
        where = {"id": channel, "kind": "issue" if route else kind, "reply_mode": reply_mode, "route": route}
        author = {"id": MEMBER, "trusted": True}
        entry = {"id": number, "text": "Work", "addressed": True, "author": author}
        entry |= {"thread_id": "thread"} if kind == "im_group" and not route else {}
        fact = {"kind": "entry", "source_event_id": number, "channel": where, "entry": entry}
        await self.desk.admin.request("POST", "/api/v1/agents/agent/signals/chat", json=fact)

    async def ask(self, channel, **where):
        """Returns the turn, once it has ended."""
        ended = len(await self.desk.turns("ended"))
        await self.post(channel, **where)
        await self.desk.has_turns("ended", ended + 1)
        return self.runner.turns[-1]

    async def set_rules(self, **rules):
        await self.desk.admin.request("PATCH", "/api/v1/agents/agent/signal-bindings/chat", json=rules)


@pytest.fixture
async def team(desk):
    async with contextlib.AsyncExitStack() as stack:
        stack.push_async_callback((team := Team(desk)).stop)
        yield team


@pytest.fixture
def widgets(tmp_path):
    return Hosted(tmp_path)
