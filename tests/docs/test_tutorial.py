"""Runs the shell blocks of docs/tutorial.md as they stand, in a fresh copy of the checkout.

Only the environment differs from a reader's: pip finds its libraries here, and Telegram is a fake.
"""

import json
import re
import shutil
import signal
import tomllib

import pytest

from tests.docs.pages import ROOT
from tests.fakes.telegram import TOKEN, FakeTelegram
from tests.support.libraries import link_requirements
from tests.support.needs import require
from tests.support.processes import Process, cli
from tests.support.terminal import in_terminal

BLOCKS = re.findall(r"(?ms)^```sh\n(.*?)^```", (ROOT / "docs/tutorial.md").read_text(encoding="utf-8"))
BASH = ("bash", "-ec")


@pytest.fixture
def checkout(tmp_path, monkeypatch):
    folder = tmp_path / "wakeline"
    for name in ("src", "scripts"):
        shutil.copytree(ROOT / name, folder / name)
    for name in ("pyproject.toml", "constraints.txt", "README.md"):
        shutil.copy(ROOT / name, folder)
    monkeypatch.chdir(folder)
    return folder


@pytest.fixture
async def telegram():
    async with FakeTelegram() as fake:
        yield fake


@pytest.fixture
def reader(tmp_path, telegram):
    """The environment of both terminals."""
    home, libraries, config = tmp_path / "home", tmp_path / "libraries", tmp_path / "telegram.json"
    home.mkdir()
    libraries.mkdir()
    project = tomllib.loads((ROOT / "pyproject.toml").read_text())["project"]
    link_requirements([*project["dependencies"], "hatchling", "editables"], libraries)
    config.write_text(json.dumps({"api_url": telegram.url}))
    # pip reads PIP_NO_BUILD_ISOLATION=0 as --no-build-isolation.
    offline = {"PIP_NO_INDEX": 1, "PIP_NO_BUILD_ISOLATION": 0, "PYTHONPATH": libraries}
    return offline | {"HOME": home, "XDG_DATA_HOME": "", "port": 0, "config_file": config}


async def test_the_tutorial_leads_from_nothing_to_an_agent_that_answers_in_a_chat(checkout, reader, telegram):
    require(shutil.which("bwrap"), "bubblewrap")
    start, activate, send, connect, write_agent, start_own_agent, trace = BLOCKS

    async def second_terminal(block):
        finished = await cli(activate + block, program=BASH, **reader)
        assert finished.status == 0, finished.err
        return finished.out

    async def bot_says(number):
        return (await telegram.wait_for_delivered(number))[number - 1].text

    first_terminal = await Process(checkout / "terminal.log", [start], reader, program=BASH).start()
    try:
        await first_terminal.wait_for("Wakeline is listening")
        assert await second_terminal(send) == "hello\n"

        async with in_terminal(activate + connect, program=BASH, **reader) as terminal:
            await terminal.answer("Which way [1]:", "")
            await terminal.answer("\nbot_token:", TOKEN, hidden=True)
            await terminal.sees("Waiting for it")
            await telegram.say(re.search(r"wake-\S+", terminal.screen.decode())[0])
            await terminal.sees("Paired with")
        assert (await bot_says(1)).startswith("Paired")
        await telegram.say("Anything")
        assert await bot_says(2) == "Anything"

        await second_terminal(write_agent)
        assert await first_terminal.stop(signal.SIGINT) == 0
        await telegram.say("Good morning")
        first_terminal.arguments = [start_own_agent]
        await first_terminal.start()
        await first_terminal.wait_for("Wakeline is listening")
        assert "How shall I say it?" in await bot_says(3)
        await telegram.press(0)
        assert await bot_says(4) == "GOOD MORNING"

        assert "accepted" in await second_terminal(trace)
        assert (reader["HOME"] / ".local/share/wakeline").is_dir()
    finally:
        await first_terminal.stop()
