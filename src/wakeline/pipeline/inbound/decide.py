"""Decides what a binding does with an entry. The function is pure, so it can be tested as a table."""

from typing import Literal, NamedTuple

from msgspec import Struct

from wakeline.i18n import msg
from wakeline.wire.facts import Status
from wakeline.workspace.bindings.routing import SenderTrust
from wakeline.workspace.mirror.records import BindingEntryState


class EntryContext(Struct, kw_only=True, gc=False):
    """All that `decide` needs to know about one entry at one binding."""

    policy: Literal["record_only", "ignore", "may_intervene"] = "record_only"
    standing: SenderTrust = "trusted"
    addressed: bool = False
    open_to_all: bool = True
    """Whether the entry is new (not an edit) and addresses nobody in particular."""
    tombstoned: bool = False
    before: BindingEntryState | None = None
    """What this binding did with an earlier version of the entry."""
    same_text: bool = False
    outdated: bool = False
    """Whether the mirror already holds a later version of the entry."""


class Decision(NamedTuple):
    status: Status
    state: BindingEntryState | None
    """The state to store for this entry and binding. With None, nothing is written to the mirror."""
    reason: str | None = None
    wakes: bool = False


OWN_ECHO = Decision("ignored", None, msg("The agent's own message"))
BLOCKED = Decision("ignored", None, msg("The sender is blocked"))
UNAUTHENTICATED = Decision("ignored", None, msg("The provider could not confirm who sent it"))
BULK = Decision("ignored", None, msg("An automatic or bulk message, which is never answered"))
NOT_THE_AUTHOR = Decision("ignored", None, msg("It would change an entry that someone else wrote"))
SAME = Decision("duplicate", None, msg("The binding has had this entry with this text"))

_WAKE = Decision("accepted", "accepted", wakes=True)
_AMBIENT = Decision("accepted", "ambient", msg("Chatter in which the agent may intervene"), wakes=True)
_HOLD = Decision("held", "held", msg("The sender awaits an admin's approval"), wakes=True)
_CHATTER = Decision("recorded", "recorded", msg("It does not address the agent"))
_UNWANTED = Decision("ignored", None, msg("It does not address the agent, and group_message_policy is ignore"))
_TOMBSTONED = Decision("dropped_tombstoned", None, msg("Its removal came first"))
_OUTDATED = Decision("duplicate", None, msg("A later version of this entry is mirrored"))


def decide(it: EntryContext) -> Decision:
    if it.tombstoned:
        return _TOMBSTONED
    if it.before in ("sent", "notice"):
        return OWN_ECHO
    if it.standing == "blocked":
        return BLOCKED
    if it.before and it.outdated:
        return _OUTDATED
    if it.addressed and it.before in (None, "recorded", "ambient", "fetched"):
        return _WAKE if it.standing == "trusted" else _HOLD
    if it.before:
        return SAME if it.same_text else Decision("recorded", it.before, msg("An edit"))
    if it.policy == "ignore":
        return _UNWANTED
    return _AMBIENT if it.policy == "may_intervene" and it.standing == "trusted" and it.open_to_all else _CHATTER
