"""Acts on reports that wake nobody: a resolution cancels what still waits, and the incident's thread is told."""

from collections import Counter

from msgspec import Struct
from sqlalchemy import bindparam, select

from wakeline.i18n import msg
from wakeline.pipeline.inbound.incidents import Report, title_of
from wakeline.pipeline.outbox.enqueue import Outgoing, destinations
from wakeline.pipeline.turns.replies import send_messages
from wakeline.store.schema.mirror import binding_entries, entries
from wakeline.store.schema.outbox import outbox
from wakeline.store.schema.turns import turns
from wakeline.store.statements import Prepared
from wakeline.store.transaction import Tx
from wakeline.workspace.mirror.records import BindingEntry, MirroredEntry, own_thread_key, threads_by_key
from wakeline.workspace.sessions.digests import tally_of
from wakeline.workspace.sessions.queues import Queues
from wakeline.workspace.sessions.records import Session, Turn

# After this many of a storm's events are resolved, its thread hears only of the last.
_RESOLUTIONS_TOLD_SINGLY = 5

_seen = (binding_entries.c.entry_id == entries.c.id) & (binding_entries.c.binding_id == bindparam("binding"))
_TURNS_OF_THREAD = Prepared(
    select(turns.c.id, turns.c.merged_into)
    .select_from(entries.outerjoin(binding_entries, _seen).outerjoin(turns, turns.c.id == binding_entries.c.turn_id))
    .where(entries.c.channel_id == bindparam("channel"), entries.c.thread_id == bindparam("thread"))
    .where(entries.c.id > bindparam("after"), entries.c.id < bindparam("before"))
)


class News(Struct, gc=False):
    """A report that `is_news`, at one binding."""

    report: Report
    entry: MirroredEntry
    seen: BindingEntry


def pass_on(tx: Tx, batch: list[News]) -> None:
    """Call it once the batch's entries and turns are written."""
    queues, notices = Queues(tx), []
    queues.load_sessions(news.seen.session_id for news in batch)
    for news in batch:
        told = _withdraw(queues, news) if news.report.resolves else []
        session = queues.find(news.seen.session_id)
        # Unless a turn has begun since the last resolution, people have not heard that the incident is open.
        if session and (session.seen_through or "") > news.report.last_resolution_id:
            told = [_notice(session, title_of(news.entry.text), news.report.row.thread_id)]
        notices += [notice for notice in told if _has_spoken(tx, notice.session)]
    queues.save()
    send_messages(tx, notices)


def _withdraw(queues: Queues, news: News) -> list[Outgoing]:
    """Cancels the turns that only this incident keeps waiting. Returns the notice for a storm's thread, if any."""
    row, notices = news.report.row, []
    where = {"binding": news.seen.binding_id, "channel": row.channel_id, "thread": row.thread_id}
    found = queues.tx.all(_TURNS_OF_THREAD, **where, after=news.report.last_resolution_id, before=news.entry.id)
    events_in = Counter(turn.merged_into or turn.id for turn in found if turn.id)
    for turn in queues.load_turns(events_in).values():
        session = queues.session_of(turn)
        resolved, count = _count_resolved(queues, session, turn, events_in[turn.id])
        if turn.started_at is None:
            if turn.status == "pending" and resolved >= count:
                queues.move(turn, "cancelled", msg("Its incident was resolved first"))
        elif session.id != news.seen.session_id:
            if resolved >= count > 1:
                notices.append(_notice(session, msg("All {count} events of a digest are resolved.", count=count)))
            elif resolved <= _RESOLUTIONS_TOLD_SINGLY:
                notices.append(_notice(session, title_of(news.entry.text)))
    return notices[-1:]


def _count_resolved(queues: Queues, session: Session, turn: Turn, events: int) -> tuple[int, int]:
    """Returns how many of the turn's events are resolved now, and how many it has."""
    tally = tally_of(session, turn)
    if tally is None:
        return events, events
    tally.resolved += events
    turn.digest = tally
    queues.changed(turn)
    queues.touch(session)
    return tally.resolved, tally.count


def _notice(session: Session, text: str, thread_id: str | None = None) -> Outgoing:
    return Outgoing(session=session, text=text, purpose="notice", thread_id=thread_id)


def _has_spoken(tx: Tx, session: Session) -> bool:
    """False if a notice would start a chat thread about an incident on which the agent chose to say nothing."""
    [where] = destinations(tx, [session])
    if not (where and where.binding and where.channel):
        return False
    return bool(
        not where.redirected
        or session.running_turn_id
        or threads_by_key(tx, [own_thread_key(where.binding.id, where.channel.id, session.id)])
        or tx.scalar(select(outbox.c.id).where(outbox.c.queue == session.id).limit(1))
    )
