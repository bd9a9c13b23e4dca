"""Runs the shell blocks of docs/how-to/limit-spending.md as they stand."""

import os
import re
import sys
from pathlib import Path

import pytest

from tests.docs.pages import ROOT
from tests.support.api import message
from tests.support.processes import cli
from tests.support.worker import texts

BLOCKS = re.findall(r"(?ms)^```sh\n(.*?)^```", (ROOT / "docs/how-to/limit-spending.md").read_text(encoding="utf-8"))


@pytest.mark.sqlite_only
async def test_a_budget_is_set_looked_at_and_raised(admin, worker, tmp_path):
    for_the_agent, for_senders, look, raise_it = BLOCKS
    await admin.bind(name="slack")

    async def run(block):
        path = f"{Path(sys.executable).parent}:{os.defpath}"
        done = await cli(block, program=("bash", "-ec"), PATH=path, url=admin.url, api_key=admin.key, data=tmp_path)
        assert done.status == 0, done.err
        return done.out

    await run(for_the_agent + for_senders)
    await admin.signal(message("first"), "slack")
    claimed = await worker.claim()
    assert claimed["cap"] == {"usd": 2}
    await worker.finish(claimed, usage={"cost_usd": 5})
    await admin.signal(message("second"), "slack")
    assert await worker.pending() == []

    shown = await run(look)
    assert re.search(r"Sam +u1 +agent/slack +1 +0 +0 +\$5\.00", shown)
    assert re.search(r"agent +- +usd_per_day=20, usd_per_turn=2 +25%", shown)
    assert re.search(r"agent/slack +U024BE7LH +usd_per_day=10 +0%", shown)

    await run(raise_it)
    assert texts(await worker.answer()) == ["second"]
