"""A user together with the provider accounts that are linked to them, as intake sees them."""

from dataclasses import dataclass, field
from typing import Any, NamedTuple

from sqlalchemy import ColumnElement, exists, select

from wakeline.store.schema.identity import linked_accounts, users
from wakeline.store.transaction import Reader, Tx
from wakeline.wire.budget import Budget

_CONFIRMED = linked_accounts.c.confirm_by.is_(None)
_HAS_SETTINGS = users.c.timezone.is_not(None) | users.c.budget.is_not(None)


class DirectChat(NamedTuple):
    binding_id: str
    channel_id: str


@dataclass(kw_only=True, slots=True)
class Person:
    id: str
    name: str
    admin: bool
    removed: bool
    timezone: str | None
    budget: Budget | None
    links: list[Any] = field(default_factory=list)
    """The confirmed rows of `linked_accounts`, oldest first."""
    verdicts: dict[str, str] = field(default_factory=dict)
    """By agent id: `approved` or `blocked`, if an admin said so of any of the accounts. A block wins."""
    approver_of: set[str] = field(default_factory=set)
    """The agents that have a binding whose `approvers` names one of the accounts."""
    chat: DirectChat | None = None
    """Where they have chosen to get notifications and approvals, while that chat can be used."""

    def verdict(self, agent_id: str) -> str | None:
        return "blocked" if self.removed else self.verdicts.get(agent_id)

    def may_approve(self, agent_id: str) -> bool:
        return (self.admin or agent_id in self.approver_of) and self.verdict(agent_id) != "blocked"

    def zone(self, reported: str | None) -> str | None:
        """Their own choice, else what the provider reports now, else what one reported when it was linked."""
        return self.timezone or reported or next((it.timezone for it in self.links if it.timezone), None)


def has_people(workspace_id: str) -> ColumnElement[bool]:
    """Whether `read_people` would find anyone. As a column of another query, it spares most workspaces two."""
    linked = exists().where(linked_accounts.c.workspace_id == workspace_id, _CONFIRMED)
    return linked | exists().where(users.c.workspace_id == workspace_id, _HAS_SETTINGS)


def users_with_a_chat(tx: Tx) -> set[str]:
    """The users who have chosen a chat for their notifications."""
    chosen = (linked_accounts.c.workspace_id == tx.workspace_id) & linked_accounts.c.notify
    return {row.user_id for row in tx.all(select(linked_accounts.c.user_id).where(chosen))}


def read_people(reader: Reader, workspace_id: str) -> dict[str, Person]:
    """The users who have a link, a time zone or a budget, by id. Removed users count, since their accounts are shut."""
    links = select(linked_accounts).where(linked_accounts.c.workspace_id == workspace_id, _CONFIRMED)
    wanted = _HAS_SETTINGS | users.c.id.in_(links.with_only_columns(linked_accounts.c.user_id))
    people = {
        row.id: Person(
            id=row.id,
            name=row.name,
            admin=row.role == "admin",
            removed=row.disabled_at is not None,
            timezone=row.timezone,
            budget=row.budget,
        )
        for row in reader.all(select(users).where(users.c.workspace_id == workspace_id, wanted))
    }
    for link in reader.all(links.order_by(linked_accounts.c.id)) if people else ():
        people[link.user_id].links.append(link)
    return people
