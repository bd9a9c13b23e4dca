"""The entry point for all facts: finds the bindings, applies their filters, mirrors the fact and dispatches it."""

from collections.abc import Awaitable
from itertools import groupby
from typing import cast, get_args

from wakeline.errors import Conflict, NotFound, Refusal
from wakeline.i18n import msg
from wakeline.pipeline.inbound.actions import take_action, take_reaction
from wakeline.pipeline.inbound.entries import take_entries
from wakeline.pipeline.inbound.facts import IncomingFact
from wakeline.pipeline.inbound.filtering import FilterResults, StaleFilterResults, has_current_results, write_filtered
from wakeline.pipeline.inbound.receipts import Receipt, Receipts, dedupe_key
from wakeline.pipeline.inbound.removals import take_removal
from wakeline.store.store import Store
from wakeline.store.transaction import Tx
from wakeline.wire.facts import Outcome, Status
from wakeline.workspace.bindings.routing import Binding, Routing, routing_of

_TAKERS = {"entry_removed": take_removal, "reaction": take_reaction, "action": take_action}
# When several bindings receive a fact, the caller is given the outcome that comes first in this order.
_RANK = {status: rank for rank, status in enumerate(dict.fromkeys(("accepted", "held", *get_args(Status))))}


def submit(store: Store, workspace_id: str, incoming: IncomingFact) -> Awaitable[Outcome]:
    """Writes one fact.

    If a filter has changed since `incoming.filter_results` were computed, filters it again and retries.
    """

    def write(filter_results: FilterResults) -> Awaitable[Outcome]:
        incoming.filter_results = filter_results
        return store.write_batched(workspace_id, ingest, incoming)

    return write_filtered(write, incoming.filter_results)


def ingest(tx: Tx, batch: list[IncomingFact]) -> list[Outcome | Refusal]:
    routing = routing_of(tx)
    offered = [_bindings_for(routing, incoming) for incoming in batch]
    keys = [
        dedupe_key(binding, incoming.fact) for incoming, found in zip(batch, offered, strict=True) for binding in found
    ]
    receipts = Receipts(tx, keys)
    taken: list[list[Receipt] | Refusal] = [[] for _ in batch]
    waiting: list[tuple[int, IncomingFact, list[Binding]]] = []
    for index, (incoming, found) in enumerate(zip(batch, offered, strict=True)):
        enabled = [binding for binding in found if binding.rules.enabled]
        if incoming.binding_id and not enabled:
            taken[index] = Conflict("The binding is disabled") if found else NotFound("Binding not found")
        elif not has_current_results(incoming.fact, enabled, incoming.filter_results):
            taken[index] = StaleFilterResults(incoming.fact, enabled)
        elif enabled:
            waiting.append((index, incoming, enabled))
        elif found and incoming.fact.kind == "entry_removed":
            # A disabled binding still takes removals, so that entries mirrored earlier are erased.
            waiting.append((index, incoming, found))
        else:
            taken[index] = [
                receipts.add(binding, incoming.fact, "ignored", msg("The binding is disabled")) for binding in found
            ]
    for is_entry, group in groupby(waiting, key=lambda item: item[1].fact.kind == "entry"):
        run = list(group)
        if is_entry:
            results = take_entries(tx, receipts, [(incoming, bindings) for _, incoming, bindings in run])
        else:
            results = [_take_other(tx, receipts, incoming, bindings) for _, incoming, bindings in run]
        for (index, _, _), result in zip(run, results, strict=True):
            taken[index] = result
    receipts.save()
    return [result if isinstance(result, Refusal) else _outcome(result) for result in taken]


def _bindings_for(routing: Routing, incoming: IncomingFact) -> list[Binding]:
    if incoming.binding_id is None:
        return routing.by_config.get(incoming.config_id, [])
    return [routing.by_id[incoming.binding_id]] if incoming.binding_id in routing.by_id else []


def _take_other(tx: Tx, receipts: Receipts, incoming: IncomingFact, bindings: list[Binding]) -> list[Receipt] | Refusal:
    fact, rejected, passing = incoming.fact, [], []
    for binding in bindings:
        if receipts.has_had(binding, fact):
            rejected.append(receipts.add(binding, fact, "duplicate", msg("The binding has had this source_event_id")))
        elif refusal := receipts.filter_refusal(binding, incoming.filter_results.get(binding.id)):
            rejected.append(receipts.add(binding, fact, "filtered", refusal))
        else:
            passing.append(binding)
    return rejected + (_TAKERS[fact.kind](tx, receipts, fact, passing) if passing else [])


def _outcome(made: list[Receipt]) -> Outcome:
    if not made:
        return Outcome("ignored", reason=msg("No binding uses this account"))
    best = made[0] if len(made) == 1 else min(made, key=lambda receipt: _RANK[receipt.status])
    return Outcome(cast(Status, best.status), best.turn_id, best.reason)
