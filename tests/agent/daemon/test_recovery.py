"""The daemon against the real gateway, with things going wrong between them."""

import asyncio
import signal

import pytest

from tests.agent.daemon.support import LEASE_S, alive, pids_in, short_leases
from tests.support.waiting import until
from wakeline.agent import RunnerUnavailable, serve
from wakeline.errors import Refusal

pytestmark = [pytest.mark.sqlite_only, pytest.mark.settings(turn_backoff_s=0.01)]


def echo(turn):
    return f"re: {turn.text}"


def recording(seen):
    async def handle(turn):
        seen.append(turn.text)
        return echo(turn)

    return handle


async def test_messages_that_waited_for_a_daemon_are_answered_in_order(desk):
    for text in ("one", "two", "three"):
        await desk.slack.say(text)
    desk.serve(echo)
    await desk.hears("re: one\ntwo\nthree")


async def test_a_backlog_of_several_pages_drains_without_waiting_for_a_sweep(desk):
    await asyncio.gather(*(desk.post_fact(str(number)) for number in range(250)))
    seen = []
    desk.serve(recording(seen), sweep_s=3600)
    await until(lambda: len(seen) >= 250)
    assert sorted(map(int, seen)) == list(range(250))


async def test_sessions_run_side_by_side_up_to_the_concurrency(desk):
    running, release = [], asyncio.Event()

    async def handle(turn):
        running.append(turn)
        await release.wait()

    desk.serve(handle, concurrency=3)
    for number in range(5):
        await desk.post_fact(str(number))
    await until(lambda: len(running) >= 3)
    assert (len(await desk.turns("running")), len(await desk.turns("pending"))) == (3, 2)
    release.set()
    await desk.has_turns("ended", 5)


async def test_two_daemons_run_each_turn_once(desk):
    seen = []
    for _ in range(2):
        desk.serve(recording(seen))
    await asyncio.gather(*(desk.post_fact(str(number)) for number in range(40)))
    await desk.has_turns("ended", 40)
    assert sorted(map(int, seen)) == list(range(40))


async def test_a_sweep_finds_a_turn_whose_wake_was_lost(desk, proxy):
    proxy.rewrite = lambda chunk: chunk.replace(b"deliver_turn", b"unknown_verb")
    desk.serve(echo, url=proxy.url, sweep_s=0.3)
    await until(lambda: b'"turns":[]' in proxy.answers)
    await desk.slack.say("hello")
    await desk.hears("re: hello")


async def test_a_wake_that_names_only_the_turn_is_looked_up(desk, proxy):
    proxy.rewrite = lambda chunk: chunk.replace(b'"attempt"', b'"ignored"') if b"deliver_turn" in chunk else chunk
    desk.serve(echo, url=proxy.url, sweep_s=3600)
    await until(lambda: b'"turns":[]' in proxy.answers)
    await desk.slack.say("hello")
    await desk.hears("re: hello")
    assert proxy.count("pending-turns.*turnUuid=")


async def test_a_sweep_skips_a_turn_without_context_but_a_wake_runs_it(desk, proxy):
    proxy.rewrite = lambda chunk: chunk.replace(b"operationPayload", b"somethingUnknown")
    await desk.post_fact("old")
    await desk.has_turns("pending", 1)
    daemon = await desk.start("--runner", "echo", "--sweep-s", "0.2", url=proxy.url)
    await until(lambda: "automatic historical replay blocked" in daemon.log)
    await desk.slack.say("live")
    await desk.hears("live")
    assert len(await desk.turns("pending")) == 1


async def test_a_silent_stream_is_replaced_and_what_it_lost_is_swept(desk, proxy):
    desk.serve(echo, url=proxy.url, sweep_s=3600, silence_s=1)
    await until(lambda: b'"turns":[]' in proxy.answers)
    proxy.freeze_streams()
    await desk.slack.say("hello")
    await desk.hears("re: hello")


async def test_a_claim_and_a_finish_whose_answers_are_lost_take_effect_once(desk, proxy):
    seen, proxy.lose_answer_to = [], [b'"status":"running"', b'"status":"ended"']
    desk.serve(recording(seen), url=proxy.url)
    await desk.slack.say("hello")
    await until(lambda: proxy.count('"status":"ended"') == 2)
    await desk.slack.say("again")
    await desk.hears("re: again")
    assert (seen, desk.heard) == (["hello", "again"], ["re: hello", "re: again"])


async def test_a_reply_outlives_a_restart_of_the_gateway(remote_desk):
    desk = remote_desk
    seen, gateway_down = [], asyncio.Event()

    async def handle(turn):
        seen.append(turn.text)
        await gateway_down.wait()
        return echo(turn)

    desk.serve(handle)
    await desk.slack.say("hello")
    await until(lambda: seen)
    await desk.gateway.kill()
    gateway_down.set()
    await desk.gateway.restart()
    await desk.hears("re: hello")
    await desk.slack.say("again")
    await desk.hears("re: again")
    assert seen == ["hello", "again"]


@short_leases
async def test_a_handler_that_blocks_the_loop_for_three_leases_keeps_its_turn(desk):
    (desk.home / "blocker.py").write_text(
        f"import time\nasync def handle(turn):\n    time.sleep({3 * LEASE_S})\n    return f'attempt {{turn.attempt}}'"
    )
    await desk.start("--handler", "blocker:handle")
    await desk.slack.say("hello")
    await desk.hears("attempt 1")


# The first attempt stays until it is ended. A later one answers.
SLOW_ONCE = "if [ -e pids ]; then echo second try; else sleep 600 & echo $$ $! > pids; wait; fi"


@short_leases
async def test_a_killed_daemon_leaves_no_process_and_no_busy_session(desk):
    daemon = await desk.start("--", "sh", "-c", SLOW_ONCE)
    await desk.slack.say("hello")
    pids = await until(lambda: pids_in(desk.home / "pids"))
    daemon.process.kill()
    await until(lambda: not any(map(alive, pids)))
    await desk.start("--", "sh", "-c", SLOW_ONCE)
    await desk.hears("second try")


@pytest.mark.parametrize("number", [signal.SIGTERM, signal.SIGINT])
async def test_a_shutdown_ends_the_processes_and_spends_no_attempt(desk, number):
    daemon = await desk.start("--", "sh", "-c", SLOW_ONCE)
    await desk.slack.say("hello")
    pids = await until(lambda: pids_in(desk.home / "pids"))
    daemon.process.send_signal(number)
    assert await daemon.process.wait() == 0
    assert not any(map(alive, pids))
    assert "Traceback" not in daemon.log
    desk.serve(lambda turn: f"attempt {turn.attempt}")
    await desk.hears("attempt 1")


@short_leases
async def test_after_a_suspend_a_lost_turn_is_ended_and_its_result_does_not_count(desk):
    sleeper = await desk.start("--", "sh", "-c", SLOW_ONCE)
    await desk.slack.say("hello")
    pids = await until(lambda: pids_in(desk.home / "pids"))
    sleeper.process.send_signal(signal.SIGSTOP)
    desk.serve(echo)
    await desk.hears("re: hello")
    sleeper.process.send_signal(signal.SIGCONT)
    await until(lambda: "turn lost" in sleeper.log)
    assert not any(map(alive, pids))
    assert desk.heard == ["re: hello"]


async def test_stop_ends_the_processes_and_the_session_goes_on(desk):
    await desk.start("--", "sh", "-c", SLOW_ONCE)
    await desk.slack.say("hello")
    pids = await until(lambda: pids_in(desk.home / "pids"))
    await desk.slack.say("!stop")
    await desk.has_turns("interrupted", 1)
    assert not any(map(alive, pids))
    await desk.slack.say("again")
    await desk.hears("second try")


@short_leases
async def test_a_stop_whose_frame_is_lost_arrives_with_the_next_heartbeat(desk, proxy):
    proxy.rewrite = lambda chunk: chunk.replace(b'"interrupt"', b'"something"')
    await desk.start("--", "sh", "-c", SLOW_ONCE, url=proxy.url)
    await desk.slack.say("hello")
    pids = await until(lambda: pids_in(desk.home / "pids"))
    await desk.slack.say("!stop")
    await until(lambda: not any(map(alive, pids)))


@pytest.mark.parametrize("failure", [ValueError("boom"), SystemExit(1), asyncio.CancelledError(), StopIteration()])
async def test_a_failing_handler_is_tried_again(desk, failure):
    def handle(turn):
        if turn.attempt == 1:
            raise failure
        return f"attempt {turn.attempt}"

    desk.serve(handle)
    await desk.slack.say("hello")
    await desk.hears("attempt 2")


@pytest.mark.settings(turn_timeout_s=2 * LEASE_S, lease_s=LEASE_S)
async def test_a_turn_that_times_out_is_ended_before_it_runs_again(desk):
    steps = []

    async def handle(turn):
        steps.append(f"start {turn.attempt}")
        try:
            return "in time" if turn.attempt > 1 else await asyncio.Event().wait()
        finally:
            steps.append(f"end {turn.attempt}")

    desk.serve(handle)
    await desk.slack.say("hello")
    await desk.hears("in time")
    assert steps == ["start 1", "end 1", "start 2", "end 2"]


async def test_a_dead_turn_runs_again_when_an_admin_retries_it(desk):
    replies = [1, 2, 3, "at last"]
    desk.serve(lambda turn: replies.pop(0))
    await desk.slack.say("hello")
    [dead] = await desk.has_turns("dead", 1)
    await desk.admin.request("POST", f"/api/v1/turns/{dead['uuid']}/retry")
    await desk.hears("at last")


async def test_a_reply_that_the_gateway_refuses_ends_as_a_dead_turn(desk):
    desk.serve(lambda turn: "x" * (20 << 20))
    await desk.slack.say("hello")
    [dead] = await desk.has_turns("dead", 1)
    assert "reply_refused" in str(dead) and "WAKELINE_MAX_REPLY_BYTES" in str(dead)
    await desk.message("I could not finish this")


async def test_a_line_of_two_mebibytes_completes_its_turn_and_arrives_whole(desk):
    await desk.start("--", "sh", "-c", "head -c 2097152 /dev/zero | tr '\\0' x")
    await desk.slack.say("hello")
    await desk.hears("The whole text is in this file.")
    assert [file["content"] for file in desk.slack.files.values()] == [b"x" * (2 << 20)]
    assert [set(text) for text in desk.heard[:-1]] == [{"x"}]
    assert [turn["attempt"] for turn in await desk.turns("ended")] == [1]


async def test_the_hourly_limit_pauses_claiming_and_tells_the_admins_once(desk):
    for number in range(5):
        await desk.post_fact(str(number))
    desk.serve(echo, max_turns_per_hour=2, sweep_s=0.05)
    await desk.has_turns("ended", 2)
    [notice] = await until(desk.notices)
    assert "--max-turns-per-hour" in notice
    assert len(await desk.turns("pending")) == 3


async def test_an_unavailable_runner_spends_no_attempt_and_is_reported_once(desk, proxy):
    tries = []

    def handle(turn):
        tries.append(turn.attempt)
        if len(tries) < 5:
            raise RunnerUnavailable("The quota is spent", retry_in_s=0.05)
        return "back"

    desk.serve(handle, url=proxy.url, sweep_s=3600)
    await desk.slack.say("hello")
    await desk.hears("back")
    assert (tries, proxy.count("POST /api/daemon/paused")) == ([1] * 5, 1)


async def test_a_revoked_key_ends_the_daemon_and_its_processes(desk):
    daemon = await desk.start("--", "sh", "-c", SLOW_ONCE)
    await desk.slack.say("hello")
    pids = await until(lambda: pids_in(desk.home / "pids"))
    await desk.revoke_key()
    assert await daemon.process.wait() == 1
    assert "was revoked" in daemon.log
    assert "Traceback" not in daemon.log and desk.key not in daemon.log
    assert not any(map(alive, pids))


async def test_a_key_that_is_not_an_agents_is_refused(desk):
    with pytest.raises(Refusal, match="agent"):
        await asyncio.wait_for(serve(echo, url=desk.url, key=desk.admin.token), 30)


async def test_a_notification_wakes_the_agent(desk):
    seen = []
    desk.serve(recording(seen))
    project = await desk.admin.request("POST", "/api/projects", json={"name": "Tea"})
    task = {"title": "Boil the water", "assignee": {"type": "agent", "uuid": desk.agent_uuid}}
    await desk.admin.request("POST", f"/api/projects/{project['uuid']}/tasks", json=task)
    await desk.has_turns("ended", 1)
    assert ["Boil the water" in text for text in seen] == [True]
