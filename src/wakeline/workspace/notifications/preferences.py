"""Which kinds of notification a recipient wants. A muted kind is not stored and wakes nobody."""

from collections.abc import Mapping

from pydantic.alias_generators import to_camel

from wakeline.errors import BadRequest
from wakeline.i18n import msg
from wakeline.store.schema.notifications import inboxes
from wakeline.store.transaction import Reader, Tx
from wakeline.workspace.identity.callers import Caller
from wakeline.workspace.notifications.inbox import inbox_of
from wakeline.workspace.notifications.kinds import ACTIONS

ACTION_OF = {to_camel(action): action for action in ACTIONS}


def get_preferences(reader: Reader, caller: Caller) -> dict[str, bool]:
    muted = inbox_of(reader, caller).muted
    return {name: action not in muted for name, action in ACTION_OF.items()}


def set_preferences(tx: Tx, caller: Caller, changes: Mapping[str, bool]) -> dict[str, bool]:
    """Changes only the kinds that `changes` names."""
    if unknown := changes.keys() - ACTION_OF.keys():
        raise BadRequest(
            msg(
                "`{unknown}` is not a kind of notification; the kinds are {names}",
                unknown=min(unknown),
                names=", ".join(ACTION_OF),
            )
        )
    wanted = get_preferences(tx, caller) | dict(changes)
    inbox = inbox_of(tx, caller)
    inbox.muted = [ACTION_OF[name] for name, on in wanted.items() if not on]
    tx.upsert(inboxes, [inbox])
    return wanted
