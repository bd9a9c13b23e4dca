"""Pairing: whoever sends the binding's one-time code becomes a trusted sender and an approver."""

import re
import secrets

from wakeline.common.clock import HOUR
from wakeline.store.actors import Actor
from wakeline.store.schema.bindings import bindings
from wakeline.store.transaction import Tx
from wakeline.wire.facts import Author
from wakeline.workspace.audit.recording import record
from wakeline.workspace.bindings.routing import Binding, routing_of
from wakeline.workspace.identity.credentials import digest
from wakeline.workspace.identity.names import fold

_ALPHABET = "abcdefghjkmnpqrstuvwxyz23456789"
_CODE = re.compile(r"wake-[a-z0-9]{12}")


def random_letters(count: int) -> str:
    """For a code that people may type, so no two of its characters look alike."""
    return "".join(secrets.choice(_ALPHABET) for _ in range(count))


def start_pairing(tx: Tx, agent_uid: str, binding_name: str) -> str:
    """Returns a pairing code that works once and expires in an hour."""
    binding = routing_of(tx).named(agent_uid, binding_name)
    code = "wake-" + random_letters(12)
    tx.update(bindings, [{"id": binding.id, "pairing_digest": digest(code), "pairing_until": tx.now + HOUR}])
    record(tx, "binding.pairing_started", binding.id, binding.full_name)
    tx.config_changed()
    return code


def pairs(tx: Tx, binding: Binding, text: str) -> bool:
    if (binding.pairing_until or 0) <= tx.now:
        return False
    # Only a message's first code is tried. The binding is reloaded, as this batch may already have used the code.
    found = _CODE.search(fold(text))
    return found is not None and digest(found.group()) == routing_of(tx).by_id[binding.id].pairing_digest


def pair(tx: Tx, binding: Binding, sender: Author) -> None:
    """Uses up the code and makes the sender an approver. The caller must then approve the sender."""
    rules = binding.rules.model_dump() | {"approvers": [*dict.fromkeys([*binding.rules.approvers[-99:], sender.id])]}
    tx.update(bindings, [{"id": binding.id, "rules": rules, "pairing_digest": None, "pairing_until": None}])
    by = Actor("sender", sender.id, sender.name or sender.id, "chat")
    record(tx, "sender.paired", sender.id, by.name, by=by, binding=binding.full_name)
    tx.touch("bindings")
    tx.config_changed()
