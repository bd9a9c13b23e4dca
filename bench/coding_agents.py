"""The real Claude Code and Codex, each against a fake model."""

import os
import tempfile
from contextlib import contextmanager
from pathlib import Path

from bench import work
from bench.processes import running
from tests.fakes.models import FakeAnthropic, FakeOpenAI
from tests.support.processes import WAKELINE

MODELS = {"claude": FakeAnthropic, "codex": FakeOpenAI}


@contextmanager
def empty_home(model):
    """Yields a working directory, and an environment in which the program finds no real login."""
    with tempfile.TemporaryDirectory(prefix="wakeline-bench-") as folder:
        (directory := Path(folder, "work")).mkdir()
        yield directory, {"HOME": folder, "PATH": os.defpath, **model.environment(Path(folder))}


@contextmanager
def coding_daemon(agent, runner, model):
    with empty_home(model) as (directory, env):
        options = ["--url", agent.server.url, "--runner", runner, "--cwd", f"work={directory}"]
        env["WAKELINE_API_KEY"] = agent.key
        with running([*WAKELINE, "daemon", *options], agent.server.installation.log, env):
            work.wait_until(lambda: agent.state()["online"])
            yield
