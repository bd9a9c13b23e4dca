"""Killed daemons and broken agents, with the default lease of 90 s and no sweep to fall back on."""

import asyncio
import fcntl
import shutil
import signal

import pytest

from tests.agent.daemon.support import alive, pids_in
from tests.support.waiting import until
from wakeline.agent import RunnerUnavailable
from wakeline.agent.daemon.run_lock import RunLock

pytestmark = pytest.mark.sqlite_only

NO_SWEEP = ("--sweep-s", "3600")
# The first attempt ignores SIGTERM and stays. A later one says whether any of its processes is left.
STUBBORN = """
if [ ! -e pids ]; then trap '' TERM; exec 9> busy; flock 9; sleep 600 & echo $$ $! > pids; wait; fi
flock -n busy echo alone || echo overlap
"""


@pytest.fixture
def locks(tmp_path, monkeypatch):
    monkeypatch.setattr("tempfile.tempdir", str(tmp_path))
    monkeypatch.delenv("RUNTIME_DIRECTORY", raising=False)
    made = RunLock(), RunLock()
    for lock, connection in zip(made, ("watcher", "peer"), strict=True):
        lock.hold("agent", connection)
    yield made
    for lock in made:
        lock.release()


def test_a_daemon_is_dead_only_once_its_processes_have_let_go_too(locks):
    watcher, peer = locks
    path = peer.path
    assert watcher.dead_peers() == []
    with path.open() as supervisor:
        fcntl.flock(supervisor, fcntl.LOCK_SH)
        peer.release()
        assert watcher.dead_peers() == []
    assert watcher.dead_peers() == [path]


def test_a_copy_of_a_live_daemons_file_proves_nothing(locks, tmp_path):
    watcher, peer = locks
    shutil.copy(peer.path, tmp_path / "copy").replace(peer.path)
    assert watcher.dead_peers() == []


async def test_a_restarted_daemon_goes_on_with_the_turn_that_was_cut_short(desk):
    daemon = await desk.start(*NO_SWEEP, "--", "sh", "-c", STUBBORN)
    await desk.slack.say("hello")
    await until(lambda: pids_in(desk.home / "pids"))
    daemon.process.kill()
    await desk.start(*NO_SWEEP, "--", "sh", "-c", STUBBORN)
    await until(lambda: desk.heard)
    assert desk.heard == ["alone"]


async def test_a_twin_leaves_a_frozen_daemon_its_turn_and_takes_it_once_that_is_dead(desk):
    frozen = await desk.start(*NO_SWEEP, "--", "sh", "-c", STUBBORN)
    await desk.slack.say("hello")
    pids = await until(lambda: pids_in(desk.home / "pids"))
    frozen.process.send_signal(signal.SIGSTOP)
    await desk.start(*NO_SWEEP, "--", "sh", "-c", "sleep 1; " + STUBBORN)
    await desk.post_fact("for the twin")
    await desk.has_turns("ended", 1)
    assert [turn["attempt"] for turn in await desk.turns("running")] == [1]
    assert all(map(alive, pids))
    frozen.process.kill()
    await until(lambda: desk.heard)
    assert desk.heard == ["alone"]


async def pause_of(desk):
    return (await desk.admin.request("GET", "/api/v1/agents"))["agents"][0]["pause"]


async def test_a_broken_command_keeps_its_backlog_and_works_it_off_once_mended(desk):
    await asyncio.gather(*(desk.post_fact(str(number)) for number in range(20)))
    await desk.start(*NO_SWEEP, "--", "sh", "-c", "test -e logged-in && echo done")
    [notice] = await until(desk.notices)
    assert "paused" in notice and "status 1" in notice
    await desk.slack.say("!status")
    await desk.message("Paused")
    (desk.home / "logged-in").touch()
    await desk.has_turns("ended", 20)
    assert (await pause_of(desk), await desk.notices()) == (None, [notice])


async def test_a_backlog_too_long_to_push_is_swept_when_the_pause_ends(desk, monkeypatch):
    monkeypatch.setattr("wakeline.workspace.sessions.connections._MOST_OFFERED_AGAIN", 3)
    mended = asyncio.Event()
    await asyncio.gather(*(desk.post_fact(str(number)) for number in range(12)))
    desk.serve(lambda turn: None if mended.is_set() else 1 / 0, sweep_s=3600)
    await until(desk.notices)
    mended.set()
    await desk.has_turns("ended", 12)


@pytest.mark.settings(offline_notice_s=0.2)
async def test_a_daemons_own_pause_is_shown_and_those_who_wait_are_told_once(desk):
    tries, mended = [], asyncio.Event()

    def handle(turn):
        tries.append(turn)
        if not mended.is_set():
            raise RunnerUnavailable("The quota is spent", retry_in_s=0.5)
        return "back"

    desk.serve(handle)
    await desk.slack.say("hello")
    await desk.message("I cannot work right now")
    pause, told_at = await pause_of(desk), len(tries)
    assert (pause["reason"], pause["detail"]) == ("daemon_paused", "The quota is spent")
    await until(lambda: len(tries) > told_at + 2)
    mended.set()
    await desk.hears("back")
    assert len(desk.heard) == 2

    async def resumed():
        return await pause_of(desk) is None

    await until(resumed)
