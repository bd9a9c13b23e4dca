"""Describes a board item for a woken agent's prompt, so that the agent can start without a look-up."""

from wakeline.common.clipping import shorten
from wakeline.store.schema.board import comments
from wakeline.store.transaction import Reader
from wakeline.workspace.board.records import Item
from wakeline.workspace.notifications.parties import SYSTEM, find_parties

_BODY_CHARS = 16_000
_COMMENTS = 10
_COMMENT_CHARS = 2000
_LAST_COMMENT_CHARS = 16_000


def briefing(reader: Reader, item: Item, project_name: str) -> str:
    query = comments.select().where(
        comments.c.workspace_id == item.workspace_id,
        comments.c.target_id == item.id,
        comments.c.target_type == item.kind,
    )
    latest = reader.all(query.order_by(comments.c.id.desc()).limit(_COMMENTS))[::-1]
    party_ids = [item.creator_id, item.assignee_id, *(comment.author_id for comment in latest)]
    parties = find_parties(reader, item.workspace_id, party_ids, removed_too=True)
    lines = [f"{item.kind.capitalize()} {item.id}: {item.title}", f"Project {item.project_id}: {project_name}"]
    if item.status:
        lines.append(f"Status: {item.status}")
    for role, party_id in (("Created by", item.creator_id), ("Assigned to", item.assignee_id)):
        # The name is not written as a mention, or a reply that quotes it would notify that party.
        if party := parties.get(party_id):
            lines.append(f"{role}: {party.name} ({party.type}:{party.uuid})")
    if item.review_note:
        lines.append(f"Review note: {item.review_note}")
    if item.body:
        lines += ["", shorten(item.body, _BODY_CHARS, f"… (cut; `get_{item.kind}` has the rest)")]
    if latest:
        lines += ["", f"The latest {len(latest)} of {item.comment_count} comments, oldest first:"]
    for comment in latest:
        most = _LAST_COMMENT_CHARS if comment is latest[-1] else _COMMENT_CHARS
        text = shorten(comment.content, most, "… (cut; `list_comments` has the rest)")
        # Continuation lines are indented, so that a comment cannot imitate another author's.
        lines.append(f"- {parties.get(comment.author_id, SYSTEM).name}: " + "\n  ".join(text.splitlines()))
    return "\n".join(lines)
