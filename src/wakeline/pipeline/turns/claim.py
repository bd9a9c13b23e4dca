"""Handles a daemon's claim: starts an attempt at the turn, and merges in the due messages queued behind it."""

from dataclasses import dataclass
from functools import partial
from itertools import takewhile

from msgspec.structs import replace
from sqlalchemy import Integer, bindparam, select

from wakeline.common.clock import millis
from wakeline.errors import Conflict, NotFound, Refusal
from wakeline.i18n import msg
from wakeline.pipeline.turns.budget_waits import BudgetCheck
from wakeline.pipeline.turns.context import Gap, TurnContext
from wakeline.pipeline.turns.draft_targets import wants_drafts
from wakeline.pipeline.turns.events import MAX_EVENTS as MAX_EVENTS
from wakeline.pipeline.turns.events import ActorEvent, EventSource, digest_sample, merged_members
from wakeline.pipeline.turns.local_time import follow_sender, session_timezone
from wakeline.pipeline.turns.payers import payer_of
from wakeline.pipeline.turns.pending import require_connection
from wakeline.pipeline.turns.prompt import Prompt
from wakeline.pipeline.turns.replies import send_messages
from wakeline.pipeline.turns.standing_orders import orders_where_delivered
from wakeline.pipeline.turns.unordered_daemons import admit_in_order
from wakeline.pipeline.turns.workplaces import require_best_daemon, workplace_of
from wakeline.store.dialects import among
from wakeline.store.schema.turns import turns
from wakeline.store.statements import Prepared, select_as
from wakeline.store.transaction import Tx
from wakeline.wire.daemon import Claimed, TurnAdvance, TurnState, pack_cost
from wakeline.workspace.bindings.routing import routing_of
from wakeline.workspace.budgets.ledger import cap_of
from wakeline.workspace.identity.agents import delegates_of
from wakeline.workspace.identity.callers import Caller, has_board_access
from wakeline.workspace.mirror.channels import channels_by_id
from wakeline.workspace.sessions.connections import Presence
from wakeline.workspace.sessions.digests import Tally, tally_of
from wakeline.workspace.sessions.pauses import Health, paused_health, save_health
from wakeline.workspace.sessions.queues import DEADLINE_JOB, Queues
from wakeline.workspace.sessions.records import Session, Turn
from wakeline.workspace.sessions.watches import are_answered_together

MAX_EVENT_BYTES = 256 << 10

WAITING = Prepared(
    select_as(Turn, turns)
    .where(
        turns.c.session_id == bindparam("session"),
        turns.c.ambient == bindparam("is_ambient"),
        turns.c.position.is_not(None),
    )
    .order_by(turns.c.position)
    .limit(bindparam("most", type_=Integer)),
    Turn,
)
_lead, _other = turns.alias("lead"), turns.alias("other")
_its_next = (
    select(_other.c.id)
    .where(_other.c.session_id == _lead.c.session_id, _other.c.ambient == _lead.c.ambient)
    .where(_other.c.position.is_not(None), _other.c.id != _lead.c.id)
    .order_by(_other.c.position)
    .limit(1)
    .correlate(_lead)
    .scalar_subquery()
)
_NEXT_IN_LINE = Prepared(
    select_as(Turn, turns).select_from(_lead).join(turns, turns.c.id == _its_next).where(among(_lead.c.id, "ids")), Turn
)


@dataclass(slots=True)
class AdvanceRequest:
    """A daemon's request to claim or finish a turn, with its authenticated caller."""

    caller: Caller
    request: TurnAdvance

    def own_turn(self, found: dict[str, Turn]) -> Turn:
        turn = found.get(self.request.turn_uuid)
        if turn is None or turn.agent_id != self.caller.id or turn.session_id != self.request.session_id:
            raise NotFound("Turn not found; check `turnUuid` and `sessionId`")
        return turn

    def holds(self, turn: Turn) -> bool:
        mine = (self.request.admission_uuid, self.request.connection_uuid)
        return turn.status == "running" and (turn.admission_id, turn.connection_id) == mine


@dataclass(slots=True)
class IncompleteClaim:
    """A successful claim whose prompts lack context that the provider can supply."""

    claimed: Claimed
    gaps: list[Gap]


def turn_state(session: Session, turn: Turn, request: TurnAdvance) -> TurnState:
    backend_id, cost = session.backend_session_id, session.backend_cost_usd
    if backend_id and cost and not request.reads_backend_cost:
        backend_id, cost = pack_cost(backend_id, cost), None
    return TurnState(
        uuid=turn.id,
        status=turn.status,
        attempt=turn.attempt,
        backend_session_id=backend_id,
        backend_cost_usd=cost,
        cwd=session.cwd,
    )


def claim_turns(tx: Tx, claims: list[AdvanceRequest]) -> list[Claimed | IncompleteClaim | Refusal]:
    """Handles a batch of claims. The caller fills in each result's `turn_token`."""
    batch = _Claims(tx, claims)
    results: list[Claimed | IncompleteClaim | Refusal] = []
    for claim in claims:
        try:
            results.append(batch.claim(claim))
        except Refusal as refusal:
            results.append(refusal)
    batch.queues.save()
    send_messages(tx, batch.budgets.notices)
    return results


def _fitting(sample: list[ActorEvent], tally: Tally) -> list[ActorEvent]:
    """Keeps a digest's first and latest event, and what fits of the others: first those that began a variant."""
    notable = {variant.first_turn_id for variant in tally.variants.values()}
    kept = {event.turn.seq: event for event in (*sample[:1], *sample[-1:])}
    size = sum(event.size() for event in kept.values())
    for event in sorted(sample[1:-1], key=lambda it: (it.turn.id not in notable, -it.turn.seq)):
        if (size := size + event.size()) > MAX_EVENT_BYTES:
            break
        kept[event.turn.seq] = event
    return [kept[seq] for seq in sorted(kept)]


class _Claims:
    def __init__(self, tx: Tx, claims: list[AdvanceRequest]) -> None:
        self.tx = tx
        self.queues = Queues(tx)
        self.budgets = BudgetCheck(self.queues)
        self._turns = self.queues.load_turns(claim.request.turn_uuid for claim in claims)
        self._presence = Presence(tx, {claim.caller.id for claim in claims})
        self._members: dict[str, list[Turn]] = {turn_id: [] for turn_id in self._turns}
        ran_before = [turn.id for turn in self._turns.values() if turn.started_at]
        for member in self.queues.adopt(merged_members(tx, ran_before)):
            self._members[member.merged_into or ""].append(member)
        for turn in self._turns.values():
            if tally := tally_of(self.queues.session_of(turn), turn):
                self._members[turn.id] = digest_sample(tx, turn, tally)
        self._followers = self._read_followers()
        related = [turn for group in (*self._members.values(), *self._followers.values()) for turn in group]
        self._source = EventSource(tx, routing_of(tx), [*self._turns.values(), *related])
        homes = {home for it in self._turns.values() if (home := self.queues.session_of(it).channel_id)}
        self._home_channels = self._source.channels | channels_by_id(tx, homes - self._source.channels.keys())

    def claim(self, claim: AdvanceRequest) -> Claimed | IncompleteClaim:
        turn = claim.own_turn(self._turns)
        session = self.queues.session_of(turn)
        carried = (self._source.event(session, it) for it in (turn, *self._members[turn.id]))
        events = [event for event in carried if event]
        if tally := tally_of(session, turn):
            events = _fitting(events, tally)
        repeated = claim.holds(turn) and not turn.stopping
        if not repeated:
            self._check(claim, session, turn)
        # A deleted binding's turns are cancelled in slices, and none may start meanwhile.
        if not repeated and session.binding_id and session.binding_id not in routing_of(self.tx).by_id:
            self.queues.move(turn, "cancelled", msg("Its binding was deleted"))
            raise Conflict("The turn's binding has been deleted")
        if not events:
            self.queues.move(turn, "cancelled", msg("Its message was removed, or its sender blocked"))
            raise Conflict("The turn's message has been removed")
        paused = None if self._presence.takes_turns(turn.agent_id) else paused_health(self.tx, turn.agent_id)
        home = self._home_channels.get(session.channel_id or "")
        workplace = workplace_of(self.tx, session, home)
        if not repeated:
            require_best_daemon(self.queues, session, turn, workplace, claim.request.connection_uuid)
            payer = payer_of(session, events[0], home)
            if self.budgets.postpones(session, replace(events[0], turn=turn), payer):
                raise Conflict("A budget is spent; the turn is offered again when it has room")
            if paused:
                self._admit_probe(paused)
            elif not claim.request.orders_lanes:
                admit_in_order(self.tx, self._presence, claim.request.connection_uuid, session)
            self.budgets.note_start(turn, payer)
            turn.payer = payer
            self._merge(claim.request, session, turn, events)
            follow_sender(session, events[-1])
            self._start(claim.request, session, turn, events[-1].turn)
        context = TurnContext(self.tx, session, turn, events)
        claimed = self._answer(claim, session, turn, events, context)
        claimed.probe, claimed.cap = paused is not None, cap_of(self.tx, turn)
        claimed.digest_count = tally.count if tally else None
        # A daemon of the first release reads only `turn.cwd`.
        claimed.workplace, claimed.turn.cwd = workplace, workplace.cwd_name(())
        return IncompleteClaim(claimed, context.gaps) if context.gaps else claimed

    def _admit_probe(self, health: Health) -> None:
        if not health.probe_allowed:
            raise Conflict("The agent is paused; its turns are offered again when it resumes")
        health.probe_allowed, health.probed_at = False, self.tx.now
        save_health(self.tx, health)

    def _read_followers(self) -> dict[str, list[Turn]]:
        session_of = self.queues.session_of
        leads = [
            it
            for it in self._turns.values()
            if session_of(it).next_turn_id == it.id and session_of(it).pending > 1 and self._may_merge(it)
        ]
        # Most turns have nothing to merge, so one query first checks the next turn in each queue.
        found = self.tx.all(_NEXT_IN_LINE, ids=[it.id for it in leads]) if leads else []
        next_in_line = {(it.session_id, it.ambient): it for it in found}
        followers = {}
        for lead in leads:
            joins = partial(self._joins, lead)
            if (following := next_in_line.get((lead.session_id, lead.ambient))) and joins(following):
                waiting = self.tx.all(WAITING, session=lead.session_id, is_ambient=lead.ambient, most=MAX_EVENTS)
                followers[lead.id] = self.queues.adopt(takewhile(joins, (it for it in waiting if it.id != lead.id)))
        return followers

    def _joins(self, lead: Turn, other: Turn) -> bool:
        same_place = lead.ambient or (
            other.thread_id == lead.thread_id and are_answered_together(lead.data, other.data)
        )
        # A retried turn may already carry merged turns, so it is never merged into another.
        fresh = other.started_at is None and other.not_before <= self.tx.now
        new_from = self.queues.session_of(lead).context_from or ""
        same_conversation = same_place and (lead.id < new_from) == (other.id < new_from)
        alike = other.type == lead.type and (other.cause == "system") == (lead.cause == "system")
        return alike and same_conversation and fresh and self._may_merge(lead) and self._may_merge(other)

    def _may_merge(self, turn: Turn) -> bool:
        if turn.entry_id is None or turn.digest is not None:
            return False
        binding = routing_of(self.tx).by_id.get(self.queues.session_of(turn).binding_id or "")
        # `settle_ms` asks for batches, so only without it does `pace: off` give each event a turn of its own.
        return not (turn.cause == "system" and binding and binding.rules.pace == "off" and not turn.settle_ms)

    def _check(self, claim: AdvanceRequest, session: Session, turn: Turn) -> None:
        request, now = claim.request, self.tx.now
        if request.connection_uuid not in self._presence.live(turn.agent_id):
            require_connection(self.tx, turn.agent_id, request.connection_uuid)
        if turn.status != "pending":
            raise Conflict(msg("The turn is {status}, so it cannot be claimed", status=turn.status))
        if any(attempt["admission_id"] == request.admission_uuid for attempt in turn.attempts or ()):
            raise Conflict("That `admissionUuid` has had its attempt; claim with a new one")
        if session.running_turn_id:
            raise Conflict("The session is running another turn")
        # An announced turn counts as due, even if this instance's clock is behind that of the one that announced it.
        due_at = session.announce_at if self._presence.is_connected(turn.agent_id) else session.due_at
        if session.next_turn_id != turn.id or (due_at or 0) > now or (turn.expires_at or now + 1) <= now:
            raise Conflict("The turn is not its session's next due one")
        if not self._presence.may_run(turn.agent_id, request.connection_uuid, session.connection_id):
            raise Conflict("The session stays with another live connection")

    def _merge(self, request: TurnAdvance, session: Session, turn: Turn, events: list[ActorEvent]) -> None:
        followers = self._followers.get(turn.id, [])
        size = sum(event.size() for event in events) if followers else 0
        for follower in followers:
            event = self._source.event(session, follower)
            size += event.size() if event else 0
            unwanted = request.turn_uuids is not None and follower.id not in request.turn_uuids
            if unwanted or follower.status != "pending" or len(events) >= MAX_EVENTS or size > MAX_EVENT_BYTES:
                break
            if event and self.budgets.postpones(session, event, payer_of(session, event), joining=turn.payer):
                continue
            follower.merged_into = turn.id
            self.queues.move(follower, "merged")
            self.tx.note("turn", source=follower.source, turn=follower.id, status="merged", into=turn.id)
            self._members[turn.id].append(follower)
            if event:
                events.append(event)

    def _start(self, request: TurnAdvance, session: Session, turn: Turn, newest: Turn) -> None:
        tx = self.tx
        self.queues.move(turn, "running")
        turn.thread_id, turn.reply_to_id = newest.thread_id, newest.reply_to_id
        turn.sender_id, turn.burst_until, turn.hold_until = newest.sender_id, newest.burst_until, newest.hold_until
        turn.admission_id = request.admission_uuid
        turn.connection_id = session.connection_id = request.connection_uuid
        turn.started_at = tx.now
        turn.lease_until = tx.now + millis(min(tx.settings.lease_s, tx.settings.turn_timeout_s))
        session.seen_through = tx.new_id()
        if session.told != "paused":  # "paused" is kept, so a failed probe does not repeat the notice.
            session.told = None
        tx.wake_job(DEADLINE_JOB, turn.lease_until)

    def _answer(
        self, claim: AdvanceRequest, session: Session, turn: Turn, events: list[ActorEvent], context: TurnContext
    ) -> Claimed:
        routing = routing_of(self.tx)
        binding, home = routing.by_id.get(session.binding_id or ""), self._home_channels.get(session.channel_id or "")
        zone, orders = session_timezone(self.tx, session), orders_where_delivered(routing, session)
        tally, delegates = tally_of(session, turn), delegates_of(self.tx, session.agent_id)
        prompt = Prompt(claim.caller.name, binding, turn, events, zone, home, tally, delegates, orders)
        resumed = prompt.render(context.for_resuming(), resumed=True) if session.backend_session_id else None
        return Claimed(
            turn=turn_state(session, turn, claim.request),
            events=[event.as_cloud_event() for event in events],
            prompt=prompt.render(context.for_a_fresh_start()),
            resume_prompt=resumed,
            backend_revision=session.backend_through,
            next_backend_revision=session.seen_through,
            board_access=has_board_access(
                session.subject_type, session.controls, bool(binding and binding.rules.board_access)
            ),
            mode=session.controls.get("mode") if session.controls else None,
            model=session.controls.get("model") if session.controls else None,
            turn_token="",
            drafts=wants_drafts(routing, session, turn, events[-1].channel or home),
        )
