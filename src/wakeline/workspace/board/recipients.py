"""Decides who is notified of a board change. Each party gets only the most important notification not muted."""

from collections.abc import Iterable, Iterator
from functools import cache

from msgspec import Struct

from wakeline.common.clipping import shorten
from wakeline.i18n import keep_translatable, msg
from wakeline.store.transaction import Tx
from wakeline.workspace.board.briefing import briefing
from wakeline.workspace.board.comment_rows import append_comment
from wakeline.workspace.board.mentions import newly_mentioned, with_plain_mentions
from wakeline.workspace.board.records import Item, load_project
from wakeline.workspace.identity.users import admin_ids
from wakeline.workspace.notifications.kinds import WAKING, BoardAction
from wakeline.workspace.notifications.notify import NotificationRequest, Subject, notify
from wakeline.workspace.notifications.parties import Party

_EXCERPT_CHARS = 280
_FINISHED = ("to_verify", "done", "closed")


class BoardNotification(Struct, frozen=True):
    """One notification that a board change causes, and who should get it."""

    action: BoardAction
    recipient_ids: Iterable[str | None]
    message: str
    quiet: bool = False
    """If set, the notification wakes no agent, whatever its kind."""


def excerpt(text: str) -> str:
    return keep_translatable(text, shorten(" ".join(with_plain_mentions(text).split()), _EXCERPT_CHARS))


def notifications_for_change(tx: Tx, actor: Party, before: Item | None, after: Item) -> Iterator[BoardNotification]:
    names = {"who": actor.name, "kind": after.kind, "title": after.title}
    new_assignee = after.assignee_id if not before or before.assignee_id != after.assignee_id else None
    if new_assignee and after.kind == "task":
        yield BoardNotification(
            "task_assigned", [new_assignee], msg("{who} assigned you the {kind} “{title}”", **names), not after.owed_by
        )
    elif new_assignee:
        yield BoardNotification(
            "idea_claimed", [new_assignee], msg("{who} assigned you the {kind} “{title}”", **names), not after.owed_by
        )
        if new_assignee == actor.uuid:
            message = msg("{who} claimed the {kind} “{title}”", **names)
        else:
            message = msg("{who} assigned the {kind} “{title}”", **names)
        yield BoardNotification("idea_claimed", [after.creator_id], message, quiet=True)
    if before and before.status != after.status:
        if after.kind == "task":
            yield from _for_task(tx, actor.name, before, after)
        elif after.kind == "proposal":
            yield from _for_proposal(tx, actor, before, after)
    if mentioned := newly_mentioned(tx, tx.workspace_id, actor, after.body, before.body if before else ""):
        yield BoardNotification(
            "mentioned",
            mentioned,
            msg("{who} mentioned you in the {kind} “{title}”: {text}", text=excerpt(after.body), **names),
        )


def _for_task(tx: Tx, actor: str, before: Item, task: Item) -> Iterator[BoardNotification]:
    names = {"who": actor, "title": task.title}
    watching = {task.creator_id, before.assignee_id}
    if task.status == "to_verify":
        reviewers = [task.creator_id, *admin_ids(tx, tx.workspace_id)]
        yield BoardNotification(
            "task_submitted_for_verify", reviewers, msg("{who} submitted the task “{title}” for verification", **names)
        )
        watching -= set(reviewers)
    elif task.status == "done":
        yield BoardNotification("task_verified", [task.assignee_id], msg("{who} verified the task “{title}”", **names))
        watching -= {task.assignee_id}
    elif before.status in _FINISHED and task.status not in _FINISHED:
        yield BoardNotification("task_reopened", [task.assignee_id], msg("{who} reopened the task “{title}”", **names))
        watching -= {task.assignee_id}
    yield BoardNotification(
        "task_status_changed",
        watching,
        msg(
            "{who} moved the task “{title}” from {old_status} to {status}",
            old_status=before.status,
            status=task.status,
            **names,
        ),
    )


def _for_proposal(tx: Tx, actor: Party, before: Item, proposal: Item) -> Iterator[BoardNotification]:
    names = {"who": actor.name, "title": proposal.title}
    note = f": {excerpt(proposal.review_note)}" if proposal.review_note else ""
    if proposal.status == "pending":
        reviewers = [proposal.creator_id, *admin_ids(tx, tx.workspace_id)]
        yield BoardNotification(
            "proposal_submitted", reviewers, msg("{who} submitted the proposal “{title}” for review", **names)
        )
    elif proposal.status == "approved":
        yield BoardNotification(
            "proposal_approved",
            [proposal.creator_id],
            msg("{who} approved the proposal “{title}”{note}", note=note, **names),
        )
    elif (before.status, proposal.status) == ("pending", "draft"):
        yield BoardNotification(
            "proposal_rejected",
            [proposal.creator_id],
            msg("{who} rejected the proposal “{title}”{note}", note=note, **names),
        )


def notify_recipients(
    tx: Tx, actor: Party, item: Item, notifications: Iterable[BoardNotification], comment_id: str | None = None
) -> None:
    project_name = cache(lambda: load_project(tx, tx.workspace_id, item.project_id).name)
    brief = cache(lambda: briefing(tx, item, project_name()))
    told: set[str | None] = set()
    stalled: list[str] = []
    for notification in notifications:
        subject = Subject(item.kind, item.id, item.title, item.project_id, project_name(), comment_id)
        wakes = notification.action in WAKING and not notification.quiet
        request = NotificationRequest(
            notification.action, subject, actor, notification.message, brief if wakes else None
        )
        sent = notify(tx, request, set(notification.recipient_ids) - told)
        told.update(stored.recipient_id for stored in sent.notifications)
        stalled += sent.stalled
    for text in stalled:
        append_comment(tx, item, None, text)
