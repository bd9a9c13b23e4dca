"""A daemon with a real coding agent, and the fake model that the agent talks to."""

import asyncio
import contextlib
import os
import shlex
import sys
from pathlib import Path
from unittest import mock

import pytest

from tests.fakes import models
from wakeline.agent.daemon.core import Daemon
from wakeline.agent.daemon.settings import Settings
from wakeline.agent.runners.acp import AcpRunner
from wakeline.agent.runners.claude import ClaudeRunner
from wakeline.agent.runners.codex import CodexRunner
from wakeline.agent.runners.permissions import Permissions

# Without -P the other fakes would shadow modules, such as `email`.
ACP_AGENT = shlex.join([sys.executable, "-P", str(Path(models.__file__).with_name("acp_agent.py"))])
AGENTS = {
    "claude": (models.FakeAnthropic, ["--runner", "claude"], "Bash"),
    "codex": (models.FakeOpenAI, ["--runner", "codex"], "shell"),
    "acp": (models.FakeAcpModel, ["--acp", ACP_AGENT], "execute"),
}


class Coder:
    def __init__(self, desk, name, model):
        _, self._runner, self.shell_tool = AGENTS[name]
        self._desk, self.name, self.model = desk, name, model
        self.work = desk.home / "work"
        self.work.mkdir()

    async def start(self, *options, **variables):
        environment = self.model.environment(self._desk.home) | variables
        return await self._desk.start(*self._runner, "--cwd", f"work={self.work}", *options, env=environment)

    @contextlib.asynccontextmanager
    async def serving(self, limits, *allowed_tools, url=None, **settings):
        """Runs a daemon in the test's own event loop, with the same empty environment."""
        environment = {"HOME": str(self._desk.home), "PATH": os.defpath} | self.model.environment(self._desk.home)
        with mock.patch.dict(os.environ, environment, clear=True):
            runner_class = {"claude": ClaudeRunner, "codex": CodexRunner, "acp": AcpRunner}[self.name]
            runner = runner_class(Permissions(allowed_tools), limits, ACP_AGENT if self.name == "acp" else None)
            settings = Settings(**{"cwd": [f"work={self.work}"]} | settings)
            stop = asyncio.Event()
            running = asyncio.create_task(Daemon(url or self._desk.url, self._desk.key, runner, settings).run(stop))
            try:
                yield
            finally:
                stop.set()
                await running

    async def ask(self, text, *steps):
        self.model.script.extend(steps)
        await self._desk.slack.say(text)


@pytest.fixture(params=AGENTS)
async def coder(request, desk):
    async with AGENTS[request.param][0]().running() as model:
        yield Coder(desk, request.param, model)
        await desk.stop_daemons()
    assert model.strays == []


def only(*names):
    return pytest.mark.parametrize("coder", names, indirect=True)
