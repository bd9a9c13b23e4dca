"""The one-line answer to "why did my agent not reply?". `trace/verdict.html` has the words for each."""

from typing import Literal

from wakeline.common.clock import iso
from wakeline.pipeline.inbound.trace import FactView
from wakeline.pipeline.turns.replies import is_on_board
from wakeline.pipeline.turns.views import TurnDetail
from wakeline.server.console.views.traces import Circumstances

Verdict = Literal[
    "refused",
    "filtered",
    "held",
    "turned_away",
    "duplicate",
    "not_woken",
    "forgotten",
    "offline",
    "paused",
    "behind",
    "backing_off",
    "queued",
    "running",
    "stopping",
    "merged",
    "dead",
    "interrupted",
    "cancelled",
    "undelivered",
    "delivering",
    "replied",
    "on_board",
    "unsent",
    "silent",
]

_OF_FACTS: dict[str, Verdict] = {"refused": "refused", "filtered": "filtered", "duplicate": "duplicate"}


def verdict_on_fact(fact: FactView, sender_status: str | None) -> Verdict:
    """For one that has no turn."""
    if fact["turn_uuid"]:
        return "forgotten"
    if fact["status"] == "held":
        return "held" if sender_status == "held" else "turned_away"
    return _OF_FACTS.get(fact["status"], "not_woken")


def verdict_on_turn(turn: TurnDetail, around: Circumstances, now: int) -> Verdict:
    if turn["status"] == "pending":
        return _why_it_waits(turn, around, now)
    if turn["status"] == "ended":
        return _what_came_of(turn, around)
    status: Verdict = turn["status"]
    return "stopping" if status == "running" and turn["stopping"] else status


def _why_it_waits(turn: TurnDetail, around: Circumstances, now: int) -> Verdict:
    session = around.session
    if not around.online:
        return "offline"
    if around.paused:
        return "paused"
    if session and (session.running_turn_id or session.next_turn_id not in (None, turn["uuid"])):
        return "behind"
    return "backing_off" if turn["attempts"] and turn["not_before"] > iso(now) else "queued"


def _what_came_of(turn: TurnDetail, around: Circumstances) -> Verdict:
    if replies := {row["status"] for row in turn["outbox"] if row["purpose"] == "reply"}:
        return "undelivered" if "failed" in replies else "replied" if replies == {"sent"} else "delivering"
    if around.session and is_on_board(around.session):
        return "on_board"
    return "unsent" if turn["attempts"] and turn["attempts"][-1]["detail"] else "silent"
