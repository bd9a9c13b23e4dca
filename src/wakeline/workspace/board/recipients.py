"""Who hears of a change to the board. Each hears of it once, in the most pressing way that they have not muted."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from functools import cache

from wakeline.store.transaction import Tx
from wakeline.workspace.board.briefing import briefing, shorten
from wakeline.workspace.board.comment_rows import append_comment
from wakeline.workspace.board.mentions import mentioned_ids, with_plain_mentions
from wakeline.workspace.board.records import Item, load_project
from wakeline.workspace.identity.users import admin_ids
from wakeline.workspace.notifications.kinds import WAKING, BoardAction
from wakeline.workspace.notifications.parties import Party
from wakeline.workspace.notifications.sending import Notice, Subject, notify

_EXCERPT_CHARS = 280
_FINISHED = ("to_verify", "done", "closed")


@dataclass(frozen=True)
class News:
    action: BoardAction
    recipient_ids: Iterable[str | None]
    message: str
    quiet: bool = False
    """It wakes nobody, whatever its kind."""


def excerpt(text: str) -> str:
    return shorten(" ".join(with_plain_mentions(text).split()), _EXCERPT_CHARS)


def news_of_change(tx: Tx, actor: Party, before: Item | None, after: Item) -> Iterator[News]:
    named = f"{after.kind} “{after.title}”"
    new_assignee = after.assignee_id if not before or before.assignee_id != after.assignee_id else None
    if new_assignee and after.kind == "task":
        yield News("task_assigned", [new_assignee], f"{actor.name} assigned you the {named}", not after.owed_by)
    elif new_assignee:
        yield News("idea_claimed", [new_assignee], f"{actor.name} assigned you the {named}", not after.owed_by)
        verb = "claimed" if new_assignee == actor.uuid else "assigned"
        yield News("idea_claimed", [after.creator_id], f"{actor.name} {verb} the {named}", quiet=True)
    if before and before.status != after.status:
        if after.kind == "task":
            yield from _news_of_task(tx, actor.name, before, after)
        elif after.kind == "proposal":
            yield from _news_of_proposal(tx, actor, before, after)
    if mentioned := mentioned_ids(after.body) - mentioned_ids(before.body if before else ""):
        yield News("mentioned", mentioned, f"{actor.name} mentioned you in the {named}: {excerpt(after.body)}")


def _news_of_task(tx: Tx, actor: str, before: Item, task: Item) -> Iterator[News]:
    named = f"the task “{task.title}”"
    watching = {task.creator_id, before.assignee_id}
    if task.status == "to_verify":
        reviewers = [task.creator_id, *admin_ids(tx, tx.workspace_id)]
        yield News("task_submitted_for_verify", reviewers, f"{actor} submitted {named} for verification")
        watching -= set(reviewers)
    elif task.status == "done":
        yield News("task_verified", [task.assignee_id], f"{actor} verified {named}")
        watching -= {task.assignee_id}
    elif before.status in _FINISHED and task.status not in _FINISHED:
        yield News("task_reopened", [task.assignee_id], f"{actor} reopened {named}")
        watching -= {task.assignee_id}
    yield News("task_status_changed", watching, f"{actor} moved {named} from {before.status} to {task.status}")


def _news_of_proposal(tx: Tx, actor: Party, before: Item, proposal: Item) -> Iterator[News]:
    named = f"the proposal “{proposal.title}”"
    note = f": {excerpt(proposal.review_note)}" if proposal.review_note else ""
    if proposal.status == "pending":
        reviewers = [proposal.creator_id, *admin_ids(tx, tx.workspace_id)]
        yield News("proposal_submitted", reviewers, f"{actor.name} submitted {named} for review")
    elif proposal.status == "approved":
        yield News("proposal_approved", [proposal.creator_id], f"{actor.name} approved {named}{note}")
    elif (before.status, proposal.status) == ("pending", "draft"):
        yield News("proposal_rejected", [proposal.creator_id], f"{actor.name} rejected {named}{note}")


def spread(tx: Tx, actor: Party, item: Item, all_news: Iterable[News]) -> None:
    project_name = cache(lambda: load_project(tx, tx.workspace_id, item.project_id).name)
    brief = cache(lambda: briefing(tx, item, project_name()))
    told: set[str | None] = set()
    stalled: list[str] = []
    for news in all_news:
        subject = Subject(item.kind, item.id, item.title, item.project_id, project_name())
        wakes = news.action in WAKING and not news.quiet
        notice = Notice(news.action, subject, actor, news.message, brief if wakes else None)
        sent = notify(tx, notice, set(news.recipient_ids) - told)
        told.update(stored.recipient_id for stored in sent.notifications)
        stalled += sent.stalled
    for text in stalled:
        append_comment(tx, item, None, text)
