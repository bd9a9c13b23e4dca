"""The kinds of notification that Wakeline itself sends."""

from typing import Literal, get_args

BoardAction = Literal[
    "task_assigned",
    "task_verified",
    "task_reopened",
    "task_status_changed",
    "task_submitted_for_verify",
    "comment_added",
    "proposal_submitted",
    "proposal_approved",
    "proposal_rejected",
    "idea_claimed",
    "mentioned",
]
AdminAction = Literal[
    "sender_held",
    "turn_dead",
    "delivery_failed",
    "binding_unavailable",
    "daemon_paused",
    "answer_needed",
    "budget_warning",
    "check_failed",
]

ACTIONS: tuple[str, ...] = get_args(BoardAction) + get_args(AdminAction)
WAKING = frozenset(
    {
        "task_assigned",
        "task_verified",
        "task_reopened",
        "proposal_approved",
        "proposal_rejected",
        "idea_claimed",
        "mentioned",
    }
)
