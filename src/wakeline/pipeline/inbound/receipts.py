"""Receipts record what each binding did with each fact. They feed the trace and deduplicate redeliveries."""

from collections.abc import Collection

from msgspec import Struct
from sqlalchemy import select, update

from wakeline.i18n import msg
from wakeline.store.dialects import among
from wakeline.store.schema.bindings import bindings, receipts
from wakeline.store.search_index import index_later
from wakeline.store.statements import Prepared
from wakeline.store.transaction import Tx
from wakeline.wire.facts import Fact, Outcome, Status
from wakeline.workspace.bindings.filters import FilterResult
from wakeline.workspace.bindings.routing import Binding, routing_of

# These outcomes store no dedupe key, so a redelivered fact is evaluated again, perhaps by a corrected filter.
_WITHOUT_EFFECT = frozenset({"filtered", "ignored", "ignored_unknown_entry", "refused"})

_KNOWN = Prepared(
    select(receipts.c.dedupe_key).where(among(receipts.c.dedupe_key, "keys"), receipts.c.dedupe_key.is_not(None))
)


class Receipt(Struct, gc=False):
    id: str
    workspace_id: str
    binding_id: str
    created_at: int
    status: str
    reason: str | None = None
    turn_id: str | None = None
    dedupe_key: str | None = None
    source_event_id: str | None = None
    kind: str | None = None
    channel: str | None = None
    entry: str | None = None
    sender: str | None = None

    def settle(self, outcome: Outcome) -> None:
        self.status, self.turn_id, self.reason = outcome.status, outcome.turn_uuid, outcome.reason


def dedupe_key(binding: Binding, fact: Fact) -> str:
    return binding.id + fact.source_event_id


class Receipts:
    """The receipts of one batch."""

    def __init__(self, tx: Tx, keys: Collection[str]) -> None:
        self._tx = tx
        self._known = {row.dedupe_key for row in tx.all(_KNOWN, keys=list(keys))}
        self._new: list[Receipt] = []
        self._filter_errors: dict[str, str] = {}

    def has_had(self, binding: Binding, fact: Fact) -> bool:
        return dedupe_key(binding, fact) in self._known

    def filter_refusal(self, binding: Binding, result: FilterResult | None) -> str | None:
        """Returns why the binding's filter rejected the fact, or None if the fact passed."""
        if binding.filter is None or result is None:
            return None
        if result.error:
            self._filter_errors[binding.id] = result.error
        if result.passes:
            return None
        if result.error is None:
            return msg("The binding's filter did not match")
        return msg("The filter failed; the binding shows the error")

    def add(self, binding: Binding, fact: Fact, status: Status, reason: str | None = None) -> Receipt:
        given, key = dedupe_key(binding, fact), None
        # A duplicate entry stores its dedupe key too, or its redelivery could undo a later edit.
        if status not in _WITHOUT_EFFECT and given not in self._known:
            self._known.add(key := given)
        actor = fact.action or fact.reaction
        receipt = Receipt(
            self._tx.new_id(),
            binding.workspace_id,
            binding.id,
            self._tx.now,
            status,
            reason,
            None,
            key,
            fact.source_event_id,
            fact.kind,
            fact.channel.id,
            fact.entry.id,
            actor.actor_id if actor else fact.entry.author.id if fact.entry.author else None,
        )
        self._new.append(receipt)
        return receipt

    def save(self) -> None:
        _store(self._tx, self._new)
        for binding_id, error in self._filter_errors.items():
            _show_error(self._tx, binding_id, error)


def record_expression_error(tx: Tx, config_id: str, error: str) -> None:
    """Shows the failure of an adapter's own CEL expression on every binding of the account."""
    for binding in routing_of(tx).by_config.get(config_id, ()):
        _show_error(tx, binding.id, error)


def _show_error(tx: Tx, binding_id: str, error: str) -> None:
    tx.run(update(bindings).where(bindings.c.id == binding_id).values(filter_error=error))


def record_refusal(tx: Tx, config_id: str, reason: str) -> None:
    """Adds to the trace a request that a door refused before it yielded a fact."""
    offered = routing_of(tx).by_config.get(config_id, ())
    _store(tx, [Receipt(tx.new_id(), tx.workspace_id, binding.id, tx.now, "refused", reason) for binding in offered])


def _store(tx: Tx, new: list[Receipt]) -> None:
    tx.insert(receipts, new)
    index_later(tx, receipts, [receipt.id for receipt in new])
    tx.touch("trace")
    for receipt in new:
        tx.note("fact", fact=receipt.id, source=receipt.source_event_id, status=receipt.status, turn=receipt.turn_id)
