"""Follows docs/how-to/triage-alerts.md with the real Alertmanager. Only ports, ids and intervals differ."""

import re
import shutil
import time

import pytest

from tests.docs.pages import ROOT
from tests.fakes.slack import CHANNEL, FakeSlack
from tests.support.needs import require
from tests.support.processes import Process, cli
from tests.support.waiting import until
from tests.support.worker import connect, texts

PAGE = (ROOT / "docs/how-to/triage-alerts.md").read_text(encoding="utf-8")
BASH = ("bash", "-ec")


@pytest.mark.sqlite_only
async def test_an_alert_is_triaged_and_resolved_in_one_thread(admin, server, tmp_path):
    program = require(shutil.which("prometheus-alertmanager"), "Alertmanager")
    connect_it, fire, resolve, trace = re.findall(r"(?ms)^```sh\n(.*?)^```", PAGE)
    receiver, route = re.findall(r"(?ms)^```yaml\n(.*?)^```", PAGE)
    firing, resolved = (line.strip("*") for line in re.findall(r"(?m)^> (.*)", PAGE))
    address = "not started"

    async def shell(block):
        block = block.replace("C0123456789", CHANNEL).replace("localhost:9093", address)
        done = await cli(block, program=BASH, url=server.url, api_key=admin.key, HOME=tmp_path)
        assert done.status == 0, done.err
        return done.out

    async def calls(status):
        return (await admin.get("/api/v1/trace", status=status))["facts"]

    async with FakeSlack() as slack, connect(await admin.add_agent()) as worker:
        await admin.bind("slack", "slack", config=slack.config())
        printed = await shell(connect_it)
        secret, url = re.search(r"(?s)once:\s+(\w+).*url: (\S+)", printed).groups()
        assert receiver.replace("URL", url) in printed
        config = tmp_path / "alertmanager.yml"
        quick = re.sub(r"30s|5m", "200ms", route) + "  repeat_interval: 200ms\n"
        config.write_text(receiver.replace("URL", url).replace("SECRET", secret) + quick)
        arguments = [f"--config.file={config}", f"--storage.path={tmp_path}", "--cluster.listen-address="]
        arguments.append("--web.listen-address=127.0.0.1:0")
        alertmanager = await Process(tmp_path / "alertmanager.log", arguments, {}, (program,)).start()
        try:
            address = (await alertmanager.wait_for(r"address=(127\.0\.0\.1:[1-9]\d*)"))[1]
            await shell(fire)
            fired_at = time.time()
            triage = await worker.answer("I cleared the old logs.")
            assert texts(triage) == [firing]
            assert firing in triage["prompt"] and '"fingerprint"' in triage["prompt"]
            await until(lambda: calls("duplicate"))

            # The page gives the end in whole seconds, and it must not come before the start.
            await until(lambda: time.time() > fired_at + 1)
            await shell(resolve)
            first, second = await slack.wait_for_delivered(2)
            assert firing in first.text and first.text.endswith("I cleared the old logs.")
            assert (first.thread_id, second.thread_id, second.text) == (None, first.id, resolved)
            assert len((await admin.get("/api/v1/turns"))["turns"]) == 1

            await shell(fire)
            again = await worker.answer("It is back.")
            assert resolved in again["prompt"]
            third = (await slack.wait_for_delivered(3))[2]
            assert (third.thread_id, third.text) == (first.id, "It is back.")
        finally:
            await alertmanager.stop()
        assert "duplicate" in await shell(trace)
