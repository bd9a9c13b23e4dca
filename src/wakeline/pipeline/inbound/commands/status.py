"""The command `/status`."""

from wakeline.common.clock import SECOND, elapsed_text
from wakeline.i18n import join_messages, msg
from wakeline.pipeline.inbound.commands.invocation import CommandResult, Invocation
from wakeline.pipeline.inbound.commands.usage import askers_zone
from wakeline.pipeline.turns.backlogs import backlogs_of
from wakeline.pipeline.turns.budget_waits import local_time
from wakeline.pipeline.turns.chains import show_delegations
from wakeline.pipeline.turns.waiting import EXPLANATIONS, Waits
from wakeline.workspace.sessions.delegations import open_delegations

_PAUSE_CAUSES = {
    "admin": msg("an admin has paused me"),
    "failing": msg("my turns keep failing"),
    "daemon_paused": msg("a quota, a limit or a login holds me up"),
}


def status(call: Invocation) -> CommandResult:
    session, tx, running = call.session, call.queues.tx, call.running()
    waits = Waits(tx, [session.agent_id])
    lines = [msg("Online.") if waits.is_online(session.agent_id) else msg("Offline: no daemon is connected.")]
    if pause := waits.pauses.get(session.agent_id):
        lines.append(msg("Paused: {cause}. Messages are kept, and the admins know.", cause=_PAUSE_CAUSES[pause.reason]))
    if running:
        seconds = (tx.now - (running.started_at or 0)) // SECOND
        lines.append(msg("Working for {seconds} s, attempt {attempt}.", seconds=seconds, attempt=running.attempt))
    else:
        lines.append(msg("Nothing is running here."))
    if handed_on := show_delegations(tx, open_delegations(tx, session.id)):
        names = ", ".join(dict.fromkeys(f"`{it['agent_uid']}`" for it in handed_on))
        lines.append(msg("I have handed work to {names}, and have no result yet.", names=names))
    lines.append(msg("Waiting: {count}.", count=session.pending))
    reason = waits.reason(session, waiting) if (waiting := waits.first_waiting(session)) else None
    if waiting and waiting.over_budget_until:
        until = local_time(waiting.over_budget_until, askers_zone(call))
        lines.append(msg("A budget is spent until {until}, or until an admin raises it.", until=until))
    elif reason not in (None, "offline", "paused", "earlier_work"):  # The lines above have given these reasons.
        lines.append(EXPLANATIONS[reason])
    if queue := backlogs_of(tx, [session.agent_id]).get(session.agent_id):
        lines.append(
            msg(
                "In all my conversations: {count} waiting, the oldest for {age} ({cause}).",
                count=f"{queue['length']:,}",
                age=elapsed_text(queue["age_s"]),
                cause=queue["state"]["summary"],
            )
        )
    if session.cwd:
        lines.append(msg("Directory: `{name}`.", name=session.cwd))
    return CommandResult(join_messages(" ", lines))
