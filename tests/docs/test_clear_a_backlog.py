"""Follows docs/how-to/clear-a-backlog.md."""

import re

import pytest

from tests.docs.pages import ROOT
from tests.faults.support import in_batches
from tests.support.api import alert, direct_message
from tests.support.processes import cli
from tests.support.worker import texts

PAGE = (ROOT / "docs/how-to/clear-a-backlog.md").read_text(encoding="utf-8")


@pytest.mark.sqlite_only
@pytest.mark.settings(turn_attempts=1)
async def test_old_alerts_are_dropped_and_people_are_answered(admin, server, worker, tmp_path):
    doctor, pause, count, cancel, retry, resume = re.findall(r"(?ms)^```sh\n(.*?)^```", PAGE)

    async def shell(block):
        done = await cli(block, program=("bash", "-ec"), url=server.url, api_key=admin.key, HOME=tmp_path)
        assert done.status == 0, done.err
        return done.out

    await admin.signal(direct_message("died", channel="ann"))
    await worker.finish(await worker.claim(), status="interrupted", interruptedReason="error")
    await admin.bind(name="alerts", pace="off")
    await in_batches(admin.signal(alert(group=str(number)), "alerts") for number in range(121))
    await worker.claim()
    await admin.signal(direct_message("waited", channel="bob"))

    line = r"warning +agent agent: .* Turns waiting: 121, the oldest for \d+ s\. It waits for a free slot\. "
    assert re.search(line, await shell(doctor))
    await shell(pause)
    assert await worker.pending() == []
    assert await shell(count) == "Pending turns to cancel: 120.\n"
    assert "Cancelled: 120." in await shell(cancel)
    assert "Queued again: 1." in await shell(retry)
    assert await shell(resume) == "Resumed. Turns waiting: 2.\n"
    assert [texts(await worker.answer()) for _ in range(2)] == [["died"], ["waited"]]
