"""Works out the state of a delivery."""

from collections.abc import Mapping
from typing import Any

from wakeline.common.states import Meaning, State, States
from wakeline.i18n import msg
from wakeline.workspace.bindings.states import CREDENTIALS_REFUSED

# Worst first: a turn with several replies has the state of its worst one.
DELIVERY_STATES = States(
    undelivered=Meaning("bad", msg("The reply was not delivered"), msg("Mend the cause, then retry, or dismiss it.")),
    credentials_refused=CREDENTIALS_REFUSED,
    retrying=Meaning("warn", msg("The reply has not got through yet"), msg("Wakeline keeps trying for a day.")),
    delivering=Meaning("busy", msg("The reply is on its way"), msg("A conversation's replies leave in order.")),
    dismissed=Meaning("neutral", msg("The reply was not delivered"), msg("An admin dismissed it. Retry to send it.")),
    sent=Meaning("good", msg("The agent replied"), msg("The reply was delivered.")),
)
_FINAL = {"failed": "undelivered", "dismissed": "dismissed"}


def delivery_state(row: Any, refused: Mapping[str, str]) -> State:
    """`row` has a delivery's `status`, `binding_id` and `error`. `refused` comes from `refused_bindings`."""
    if row.status == "sent":
        return DELIVERY_STATES.of("sent")
    if row.status in _FINAL:
        return DELIVERY_STATES.of(_FINAL[row.status], row.error)
    if row.binding_id in refused:
        return DELIVERY_STATES.of("credentials_refused", refused[row.binding_id])
    return DELIVERY_STATES.of("retrying" if row.error else "delivering", row.error)
