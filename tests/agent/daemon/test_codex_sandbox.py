"""Codex with a container as its only sandbox."""

import pytest

from tests.agent.daemon.coder import only
from tests.fakes.models import Say, Shell
from tests.fakes.slack import DM

pytestmark = [pytest.mark.sqlite_only, only("codex")]


async def test_with_an_external_sandbox_a_command_runs_once_it_is_allowed(coder, desk):
    await coder.start("--no-containment", "--codex-external-sandbox")
    await coder.ask("Get to work", Shell("touch made"), Say("Done"))
    card = await desk.card("touch made")
    assert not (coder.work / "made").exists()
    await desk.slack.press(card, "Allow", channel=DM)
    await desk.hears("Done")
    assert (coder.work / "made").exists()
