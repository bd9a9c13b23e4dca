"""The one way in for facts: resolve the bindings, filter, mirror, hand over."""

from itertools import groupby
from typing import cast, get_args

from wakeline.bindings.routing import Binding, Routing, routing_of
from wakeline.errors import Conflict, NotFound, Refusal
from wakeline.signals.actions import take_action, take_reaction
from wakeline.signals.entries import take_entries
from wakeline.signals.offers import Offer
from wakeline.signals.receipts import Receipt, Receipts, dedupe_key
from wakeline.signals.removals import take_removal
from wakeline.store.transaction import Tx
from wakeline.wire.facts import CARD_ID_PREFIX, Fact, Outcome, Status

_TAKERS = {"entry_removed": take_removal, "reaction": take_reaction, "action": take_action}
# When several bindings had the fact, its outcome is the first of these that any of them had.
_RANK = {status: rank for rank, status in enumerate(dict.fromkeys(("accepted", "held", *get_args(Status))))}


def ingest(tx: Tx, offers: list[Offer]) -> list[Outcome | Refusal]:
    routing = routing_of(tx)
    offered = [_bindings_for(routing, offer) for offer in offers]
    keys = [dedupe_key(binding, offer.fact) for offer, found in zip(offers, offered, strict=True) for binding in found]
    receipts = Receipts(tx, keys)
    taken: list[list[Receipt] | Refusal] = [[] for _ in offers]
    waiting: list[tuple[int, Fact, list[Binding]]] = []
    for index, (offer, found) in enumerate(zip(offers, offered, strict=True)):
        enabled = [binding for binding in found if binding.rules.enabled]
        if offer.binding_id and not enabled:
            taken[index] = Conflict("The binding is disabled") if found else NotFound("Binding not found")
        elif enabled:
            waiting.append((index, offer.fact, enabled))
        elif found and offer.fact.kind == "entry_removed":
            # What was mirrored before the binding was disabled is still erased.
            waiting.append((index, offer.fact, found))
        else:
            taken[index] = [
                receipts.add(binding, offer.fact, "ignored", "The binding is disabled") for binding in found
            ]
    for is_entry, group in groupby(waiting, key=lambda item: item[1].kind == "entry"):
        run = list(group)
        if is_entry:
            results = take_entries(tx, receipts, [(fact, bindings) for _, fact, bindings in run])
        else:
            results = [_take_other(tx, receipts, fact, bindings) for _, fact, bindings in run]
        for (index, _, _), result in zip(run, results, strict=True):
            taken[index] = result
    receipts.save()
    return [result if isinstance(result, Refusal) else _outcome(result) for result in taken]


def _bindings_for(routing: Routing, offer: Offer) -> list[Binding]:
    if offer.binding_id is None:
        return routing.by_config.get(offer.config_id, [])
    return [routing.by_id[offer.binding_id]] if offer.binding_id in routing.by_id else []


def _take_other(tx: Tx, receipts: Receipts, fact: Fact, bindings: list[Binding]) -> list[Receipt] | Refusal:
    screened, passing = [], []
    # A card's answer is the agent's own doing, and a filter written for messages must not strand it.
    unfiltered = fact.kind == "entry_removed" or bool(fact.action and fact.action.id.startswith(CARD_ID_PREFIX))
    for binding in bindings:
        if receipts.has_had(binding, fact):
            screened.append(receipts.add(binding, fact, "duplicate", "The binding has had this source_event_id"))
        elif not unfiltered and (refusal := receipts.filter_refusal(binding, fact)):
            screened.append(receipts.add(binding, fact, "filtered", refusal))
        else:
            passing.append(binding)
    return screened + (_TAKERS[fact.kind](tx, receipts, fact, passing) if passing else [])


def _outcome(made: list[Receipt]) -> Outcome:
    if not made:
        return Outcome("ignored", reason="No binding uses this account")
    best = made[0] if len(made) == 1 else min(made, key=lambda receipt: _RANK[receipt.status])
    return Outcome(cast(Status, best.status), best.turn_id, best.reason)
