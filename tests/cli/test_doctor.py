import json

import pytest

from tests.fakes.email import Mailbox
from tests.fakes.matrix import Homeserver
from tests.fakes.slack import FakeSlack
from tests.support.api import message
from tests.support.waiting import until
from wakeline.cli.doctor import _folder_findings
from wakeline.common.data_folder import DataFolder

pytestmark = pytest.mark.sqlite_only


async def test_a_sound_set_up_passes(wakeline, worker):
    assert [finding["level"] for finding in await wakeline.json("doctor")] == ["ok"] * 3


async def test_no_server_is_a_problem(wakeline):
    finished = await wakeline.run("doctor")
    assert finished.status == 1
    assert "wakeline up" in finished.out


@pytest.mark.parametrize(
    ("folder_mode", "key_mode", "exposure"),
    [
        (0o755, 0o600, None),
        (0o1777, 0o600, None),
        (0o700, 0o644, None),
        (0o750, 0o604, None),
        (0o711, 0o644, "open secret.key"),
        (0o775, 0o600, "replace its files"),
    ],
)
def test_a_data_folder_is_judged_by_what_it_exposes(tmp_path, folder_mode, key_mode, exposure):
    folder = DataFolder(tmp_path)
    folder.read_secret_key()
    folder.secret_key.chmod(key_mode)
    tmp_path.chmod(folder_mode)
    expected = [f"Other users can {exposure}. Run `chmod 700 {tmp_path}`"] if exposure else []
    assert [finding.message for finding in _folder_findings(folder)] == expected


async def test_each_fault_comes_with_its_mend(wakeline, admin, agent):
    wakeline.data.chmod(0o777)
    await admin.signal(message(author={"id": "new", "trusted": False}))
    await admin.bind(name="picky", filters={"cel": "signal.nothing.here"})
    await admin.signal(message(), "picky")
    async with FakeSlack() as slack:
        await admin.bind("slack", "team", config=slack.config() | {"bot_token": "xoxb-revoked"})
        finished = await wakeline.run("doctor", "--json")
    assert finished.status == 1
    assert "xoxb-revoked" not in finished.out
    problems = {it["subject"]: it["message"] for it in json.loads(finished.out) if it["level"] == "problem"}
    assert "chmod 700" in problems["data folder"]
    assert "wakeline daemon" in problems["agent agent"]
    assert "--filter" in problems["binding agent/picky"]
    assert "wakeline connect slack --agent agent --name team" in problems["binding agent/team"]
    assert "--public-url" in finished.out
    assert "wakeline sender list --status held" in finished.out


async def test_credentials_that_work_again_are_resumed(wakeline, admin, worker):
    async def refused():
        return any(it["unavailable_reason"] for it in (await admin.get("/api/v1/signal-bindings"))["signal_bindings"])

    async with FakeSlack() as slack:
        slack.webhook_urls = (await admin.bind("slack", "team", config=slack.config()))["webhook_urls"]
        slack.faults.append("bad_credentials")
        await slack.say("hello")
        await worker.answer("hi")
        await until(refused)
        assert "wakeline binding resume agent team" in (await wakeline.run("doctor")).out
        await wakeline.out("binding", "resume", "agent", "team")
        assert [sent.text for sent in await slack.wait_for_delivered(1)] == ["hi"]


async def test_a_paused_agent_is_a_problem(wakeline, worker):
    await worker.heartbeat(paused="The quota is spent")
    finished = await wakeline.run("doctor")
    assert finished.status == 1
    assert "Paused since" in finished.out and "The quota is spent" in finished.out
    assert "daemon_paused" in await wakeline.out("agent", "list")


async def test_it_signs_in_to_a_mailbox_and_a_homeserver(wakeline, admin, agent):
    async with Mailbox() as box, Homeserver() as matrix:
        await box.say("Hello")
        await admin.bind("email", "mail", config=box.config() | {"authserv_id": "mx.google.com"})
        await admin.bind("matrix", "rooms", config=matrix.config() | {"access_token": "syt_revoked"})
        finished = await wakeline.run("doctor", "--json")
    findings = [(it["subject"], it["message"]) for it in json.loads(finished.out) if it["level"] != "ok"]
    assert any(subject == "binding agent/mail" and "`authserv_id`" in text for subject, text in findings)
    assert any(subject == "binding agent/rooms" and "M_UNKNOWN_TOKEN" in text for subject, text in findings)
    assert "syt_revoked" not in finished.out
