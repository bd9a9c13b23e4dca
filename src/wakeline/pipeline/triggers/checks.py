"""Hands schedules' checks to daemons, and wakes the agent when one reports something new."""

from sqlalchemy import select

from wakeline.common.clipping import shorten
from wakeline.common.clock import MINUTE, SECOND
from wakeline.errors import TooMany
from wakeline.i18n import msg
from wakeline.pipeline.outbox.enqueue import Outgoing
from wakeline.pipeline.triggers.check_state import CHECK_JOB, CLAIM_WITHIN, CheckOutcome, ask_daemons
from wakeline.pipeline.triggers.schedules import SCHEDULES, Schedule, wake_for
from wakeline.pipeline.turns.pending import require_connection
from wakeline.pipeline.turns.replies import send_messages
from wakeline.store.dialects import among
from wakeline.store.schema.triggers import schedules
from wakeline.store.transaction import Tx
from wakeline.wire.checks import (
    CHECK_TIMEOUT_S,
    MAX_CHECK_OUTPUT_BYTES,
    MAX_CHECKS_CLAIMED,
    CheckClaim,
    CheckReport,
    CheckRun,
)
from wakeline.wire.text import without_bom
from wakeline.workspace.notifications.admins import notify_admins
from wakeline.workspace.sessions.connections import live_connections
from wakeline.workspace.sessions.queues import Queues
from wakeline.workspace.sessions.records import Turn

_RUN_LEASE = (CHECK_TIMEOUT_S + 30) * SECOND
_LOST_RUNS_TO_REPORT = 2
# A daemon claims what waits as soon as it connects, so a check that nobody can run is looked at only this often.
_WHILE_UNCLAIMED = MINUTE
_MAX_NEWS_LENGTH = 2 * MAX_CHECK_OUTPUT_BYTES


def claim_checks(tx: Tx, agent_id: str, claim: CheckClaim) -> list[CheckRun]:
    require_connection(tx, agent_id, claim.connection_uuid)
    wanted = select(schedules.c.id, schedules.c.check_state).where(
        schedules.c.workspace_id == tx.workspace_id,
        schedules.c.check_due_at.is_not(None),
        schedules.c.status == "active",
        schedules.c.agent_id == agent_id,
        among(schedules.c.check_name, "names"),
    )
    ids = [row.id for row in tx.all(wanted, names=claim.names) if not row.check_state.get("run_id")]
    claimed, runs = SCHEDULES.load(tx, ids[:MAX_CHECKS_CLAIMED]), []
    for schedule in claimed:
        run_id = schedule.check["run_id"] = tx.new_id()
        schedule.check_due_at = tx.now + _RUN_LEASE
        runs.append(CheckRun(schedule_uuid=schedule.id, run_uuid=run_id, name=schedule.check_name or ""))
    SCHEDULES.save(tx, claimed)
    return runs


def finish_check(tx: Tx, agent_id: str, report: CheckReport) -> None:
    """Does nothing for a run that is over, so a daemon may repeat its report."""
    for schedule in SCHEDULES.load(tx, [report.schedule_uuid]):
        if (schedule.agent_id, schedule.check.get("run_id")) != (agent_id, report.run_uuid):
            continue
        if not _is_wanted(tx, schedule):
            schedule.drop_check_run()
            SCHEDULES.save(tx, [schedule])
            continue
        if report.error is not None:
            _fail(tx, schedule, "failed", report.error)
        else:
            _take_output(tx, schedule, report.output)
        _end_run(tx, schedule)
        SCHEDULES.save(tx, [schedule])


def chase_checks(tx: Tx, ids: list[str]) -> None:
    """Deals with the checks that no daemon has claimed, or finished, in time."""
    overdue = [it for it in SCHEDULES.load(tx, ids) if it.check_due_at is not None and it.check_due_at <= tx.now]
    online = live_connections(tx, list({it.agent_id for it in overdue}))
    settled = {it.agent_id for it in online if it.connected_at <= tx.now - CLAIM_WITHIN}
    for schedule in overdue:
        if not _is_wanted(tx, schedule):
            schedule.drop_check_run()
            continue
        if schedule.check.pop("run_id", None):
            lost = schedule.check["lost_runs"] = schedule.check.get("lost_runs", 0) + 1
            if lost < _LOST_RUNS_TO_REPORT:
                schedule.check_due_at = ask_daemons(tx, schedule.agent_id)
            else:
                _fail(tx, schedule, "failed", msg("A daemon took it twice, and gave no result."))
                _end_run(tx, schedule)
            continue
        if schedule.agent_id in settled:
            advice = msg(
                "No connected daemon defines it. Start one with --check {name}=COMMAND.", name=schedule.check_name
            )
            _fail(tx, schedule, "unknown", advice)
        schedule.check_due_at = tx.now + _WHILE_UNCLAIMED
        tx.wake_job(CHECK_JOB, schedule.check_due_at)
    SCHEDULES.save(tx, overdue)


def _is_wanted(tx: Tx, schedule: Schedule) -> bool:
    """False once the schedule has been ended with its binding, or with the person who asked for it."""
    return schedule.status == "active" and not schedule.is_orphan(tx)


def _take_output(tx: Tx, schedule: Schedule, output: str) -> None:
    """The output is remembered in the transaction that queues its turn, so no crash can lose the news."""
    state, queues = schedule.check, Queues(tx)
    lines = [line.rstrip() for line in without_bom(output).splitlines() if line.strip()]
    known = {line.strip() for line in state.get("lines", ())}
    earlier = list(queues.load_turns(state.get("turn_ids", ())).values())
    statuses = {turn.id: _status(queues, turn) for turn in earlier}
    unheard = [line for turn in earlier if statuses[turn.id] == "dead" for line in _news_of(turn)]
    news = list(dict.fromkeys([*(line for line in lines if line.strip() not in known), *unheard]))
    open_turn_ids = [turn_id for turn_id, status in statuses.items() if status in ("pending", "running")]
    if news:
        found = {
            "name": schedule.check_name,
            "new": shorten("\n".join(news), _MAX_NEWS_LENGTH),
            "output": "\n".join(lines),
        }
        try:
            open_turn_ids.append(wake_for(queues, schedule, state.get("scheduled_for", ""), check=found).id)
        except TooMany as full:
            _fail(tx, schedule, "failed", full.message)
            return
        queues.save()
    state.update(
        {"lines": lines, "turn_ids": open_turn_ids, "outcome": "news" if news else "quiet", "checked_at": tx.now}
    )
    state["error"] = None


def _status(queues: Queues, turn: Turn) -> str:
    """A merged turn fares as the turn that it was merged into."""
    lead = queues.load_turns([turn.merged_into]).get(turn.merged_into) if turn.merged_into else None
    return (lead or turn).status


def _news_of(turn: Turn) -> list[str]:
    return str((turn.data or {})["check"]["new"]).splitlines()


def _fail(tx: Tx, schedule: Schedule, outcome: CheckOutcome, error: str) -> None:
    """People are told when a check begins to fail, not each time. The conversation is not shown its error output."""
    state, name = schedule.check, schedule.check_name
    if state.get("outcome") != outcome:
        title = msg("The check {name} does not work", name=name)
        notify_admins(tx, "check_failed", entity_type="schedule", entity_id=schedule.id, title=title, message=error)
        if outcome == "unknown":
            text = msg("A schedule needs the check `{name}`, which no daemon defines. The admins know.", name=name)
        else:
            text = msg("The check `{name}` failed, so its schedule woke nobody. The admins know.", name=name)
        queues = Queues(tx)
        queues.touch(session := queues.open(schedule.session_place()))
        queues.save()
        notice = Outgoing(
            session=session, text=text, purpose="notice", thread_id=schedule.thread_id, reply_to_id=schedule.reply_to_id
        )
        send_messages(tx, [notice])
    state.update({"outcome": outcome, "error": error, "checked_at": tx.now})


def _end_run(tx: Tx, schedule: Schedule) -> None:
    schedule.drop_check_run()
    if not schedule.timing.recurs:
        schedule.end(tx, "done")
