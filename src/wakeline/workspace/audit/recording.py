"""Writes the audit log. An operation records its own change, so that both are committed or neither is."""

from collections.abc import Collection, Mapping
from typing import Any

from wakeline.store.actors import Actor
from wakeline.store.schema.audit import audit_records
from wakeline.store.transaction import Tx
from wakeline.workspace.audit.actions import ACTIONS

NOT_SHOWN = "changed"
"""Stands for the value of a field that may hold a secret, or a long text."""

_MAX_NAME_LENGTH = 300


def record(
    tx: Tx, action: str, subject_id: str, subject_name: str = "", /, *, by: Actor | None = None, **details: Any
) -> None:
    """Call it after the operation's last refusal. Never pass a secret. Details that are None are left out."""
    assert action in ACTIONS, action
    actor = by or tx.actor
    row = {
        "id": tx.new_id(),
        "workspace_id": tx.workspace_id,
        "created_at": tx.now,
        "area": action.partition(".")[0],
        "action": action,
        "actor_type": actor.type,
        "actor_id": actor.id,
        "actor_name": actor.name[:_MAX_NAME_LENGTH],
        "via": actor.via,
        "credential_id": actor.credential_id,
        "subject_id": subject_id,
        "subject_name": subject_name[:_MAX_NAME_LENGTH],
        "details": {name: value for name, value in details.items() if value is not None},
    }
    tx.insert(audit_records, [row])


def changes(old: Mapping[str, Any], new: Mapping[str, Any], hidden: Collection[str] = ()) -> dict[str, Any]:
    """The details for those fields of `new` that differ from `old`."""
    return {
        name: NOT_SHOWN if name in hidden else {"from": old.get(name), "to": value}
        for name, value in new.items()
        if old.get(name) != value
    }


def record_changes(
    tx: Tx, action: str, subject_id: str, subject_name: str, old: Mapping[str, Any], new: Mapping[str, Any]
) -> None:
    """Records nothing if no field differs."""
    if details := changes(old, new):
        record(tx, action, subject_id, subject_name, **details)
