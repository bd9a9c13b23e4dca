"""The one-line answer to "why did my agent not reply?". `trace/verdict.html` has the words for each."""

from typing import Literal

from wakeline.common.clock import iso
from wakeline.pipeline.inbound.trace import FactView
from wakeline.pipeline.turns.replies import is_on_board
from wakeline.pipeline.turns.views import TurnDetail
from wakeline.server.console.views.traces import TurnContext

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

_FACT_VERDICTS: dict[str, Verdict] = {"refused": "refused", "filtered": "filtered", "duplicate": "duplicate"}


def verdict_on_fact(fact: FactView, sender_status: str | None) -> Verdict:
    """The verdict on a fact that has no turn, or whose turn has been deleted."""
    if fact["turn_uuid"]:
        return "forgotten"
    if fact["status"] == "held":
        return "held" if sender_status == "held" else "turned_away"
    return _FACT_VERDICTS.get(fact["status"], "not_woken")


def verdict_on_turn(turn: TurnDetail, context: TurnContext, now: int) -> Verdict:
    if turn["status"] == "pending":
        return _pending_verdict(turn, context, now)
    if turn["status"] == "ended":
        return _ended_verdict(turn, context)
    status: Verdict = turn["status"]
    return "stopping" if status == "running" and turn["stopping"] else status


def _pending_verdict(turn: TurnDetail, context: TurnContext, now: int) -> Verdict:
    session = context.session
    if not context.online:
        return "offline"
    if context.paused:
        return "paused"
    if session and (session.running_turn_id or session.next_turn_id not in (None, turn["uuid"])):
        return "behind"
    return "backing_off" if turn["attempts"] and turn["not_before"] > iso(now) else "queued"


def _ended_verdict(turn: TurnDetail, context: TurnContext) -> Verdict:
    if replies := {row["status"] for row in turn["outbox"] if row["purpose"] == "reply"}:
        return "undelivered" if "failed" in replies else "replied" if replies == {"sent"} else "delivering"
    if context.session and is_on_board(context.session):
        return "on_board"
    return "unsent" if turn["attempts"] and turn["attempts"][-1]["detail"] else "silent"
