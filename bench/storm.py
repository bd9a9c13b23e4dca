"""What a storm of alerts costs a person in waiting, and the agent in turns."""

import json
import time
from functools import partial
from urllib.parse import urlsplit

from bench import work
from bench.filling import ingest_all
from bench.installation import Agent, Installation, fresh_server
from bench.report import heading, medians, row, versus
from tests.fakes import preset_senders
from wakeline.agent import Settings

WAITING = 100_000
# Each round runs some of the alerts, and at least `WAITING` must be left.
_RUN_IN_A_ROUND = 5_000
_BURST, _BURST_S, _MOST_TURNS = 300, 10, 10


def storm(postgres, rounds):
    title = f"ms until a person's turn starts, with {WAITING:,} alerts waiting"
    heading(title, "Work", "Storm", "Idle", "Ratio", "Target", "")
    for engine, server in (("SQLite", None), ("PostgreSQL", postgres)):
        with Installation(server) as full:
            key = _fill(full, WAITING + rounds * _RUN_IN_A_ROUND)
            behind = {handler: partial(_behind_alerts_ms, full, key, handler) for handler in ("triage", "skim")}
            found = medians(rounds, {"idle": partial(_idle_ms, server), **behind})
        versus(f"alerts take a second each, {engine}", found["triage"], found["idle"], at_most=1.5)
        versus(f"alerts take no time, {engine}", found["skim"], found["idle"], at_most=1.5)
    found = medians(rounds, {groups: partial(_turns_for_a_burst, groups) for groups in (1, _BURST)})
    heading(f"Turns made by {_BURST} alerts in {_BURST_S} s", "Work", "Turns", "Target", "")
    row("one group", found[1], f"≤ {_MOST_TURNS}", "met" if found[1] <= _MOST_TURNS else "MISSED")
    row("a group for each", found[_BURST], "", "")


def _fill(installation, count):
    """Each alert has a session and a turn of its own, which takes `pace: off`. Returns the agent's key."""
    with installation.serve() as server:
        agent = server.add_agent(uid="on-call")
        path = "/api/v1/agents/on-call/signal-bindings/web/alerts"
        alerts = server.call("PUT", path, {"pace": "off"})["signal_binding"]

    def alert(number):
        fact = work.fact(0, text="alert")
        fact["channel"] = {"id": "alerts", "kind": "alert_stream", "reply_mode": "none"}
        fact["entry"]["thread_id"] = str(number)
        return fact

    ingest_all(installation, alerts, count, alert)
    return agent.key


def _start_ms(agent, handler):
    with agent.daemon(handler, Settings().concurrency):
        post = partial(agent.server.call, "POST", agent.facts_path)
        return work.median_start_ms(lambda port: post(work.fact(0, text=str(port))))


def _idle_ms(postgres):
    with fresh_server(postgres) as server:
        return _start_ms(server.add_agent(), "triage")


def _behind_alerts_ms(installation, key, handler):
    with installation.serve() as server:
        agent = Agent(server, "on-call", key, None)
        before, ms = agent.state()["pending_turns"], _start_ms(agent, handler)
        assert WAITING <= agent.state()["pending_turns"] < before
        return ms


def _turns_for_a_burst(groups):
    with fresh_server() as server:
        agent = server.add_agent("alertmanager", config={"secret": preset_senders.SECRET})
        door = urlsplit(agent.binding["webhook_urls"]["events"]).path
        with agent.daemon("nothing", Settings().concurrency):
            started = time.monotonic()
            for number in range(_BURST):
                time.sleep(max(started + number * _BURST_S / _BURST - time.monotonic(), 0))
                alert = preset_senders.alert(f"db-{number}", name=f"Alert{number % groups}")
                body, headers = preset_senders.call("alertmanager", preset_senders.group(alert))
                assert server.fetch("POST", door, json.loads(body), headers)[0].status == 200
            agent.wait_until_done()
        statuses = [turn["status"] for turn in server.call("GET", "/api/v1/turns?limit=500")["turns"]]
        assert statuses.count("ended") + statuses.count("merged") == _BURST
        return statuses.count("ended")
