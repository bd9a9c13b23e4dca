"""Applies a configuration in one transaction, so that all of it takes effect or none."""

from collections.abc import Iterator
from dataclasses import dataclass

from wakeline.errors import BadRequest, Refusal
from wakeline.i18n import msg
from wakeline.server.ops.agent_removal import remove_agent
from wakeline.server.ops.configuration.bindings import Bindings
from wakeline.server.ops.configuration.changes import AppliedChange, FieldChange, change, differences, located
from wakeline.server.ops.configuration.document import MAX_BINDINGS, AgentDocument, Configuration
from wakeline.server.ops.configuration.schedules import Schedules
from wakeline.store.store import Store
from wakeline.store.transaction import Tx
from wakeline.wire.budget import changed_budget
from wakeline.workspace.audit.recording import record
from wakeline.workspace.budgets.changes import change_agent_budget
from wakeline.workspace.identity import agents
from wakeline.workspace.identity.names import display_name
from wakeline.workspace.identity.vault import Vault


class ApplyRequest(Configuration):
    prune: bool = False
    dry_run: bool = False


class _RolledBack(Refusal):
    """A dry run does all the work, so that it finds every mistake, and then has it undone."""

    def __init__(self, changes: list[AppliedChange]) -> None:
        super().__init__("dry run")
        self.changes = changes


@dataclass(frozen=True)
class Applier:
    store: Store
    vault: Vault
    public_url: str

    async def apply(self, workspace_id: str, admin_id: str, request: ApplyRequest) -> list[AppliedChange]:
        if sum(len(agent.bindings) for agent in request.agents.values()) > MAX_BINDINGS:
            raise BadRequest(msg("A configuration may have at most {most} bindings", most=MAX_BINDINGS))
        if request.prune and not request.agents:
            raise BadRequest("The configuration has no agents, so pruning would delete everything")
        try:
            return await self.store.write(workspace_id, self._apply, admin_id, request)
        except _RolledBack as dry_run:
            return dry_run.changes

    def _apply(self, tx: Tx, admin_id: str, request: ApplyRequest) -> list[AppliedChange]:
        bindings = Bindings(tx, self.vault, None if request.dry_run else self.public_url, request.prune)
        changes = [made for uid, it in request.agents.items() for made in _apply_agent(tx, uid, it, request.prune)]
        changes += _apply_delegates(tx, request)
        changes += bindings.apply(request)
        changes += Schedules(tx, self.vault, admin_id, request.prune).apply(request)
        if request.prune:
            changes += bindings.delete_others(request)
            for uid in sorted({it.uid for it in tx.all(agents.agents_of(tx.workspace_id))} - request.agents.keys()):
                remove_agent(tx, uid)
                changes.append(change("delete", f"agents.{uid}"))
        if request.dry_run:
            raise _RolledBack(changes)
        if changes:
            record(tx, "configuration.applied", "", changes=len(changes), prune=request.prune)
        return changes


def _apply_delegates(tx: Tx, wanted: Configuration) -> Iterator[AppliedChange]:
    """It comes after all agents have been added, since they may name each other."""
    for uid, document in wanted.agents.items():
        old = agents.get_agent(tx, tx.workspace_id, uid).may_delegate_to or []
        if (new := sorted(set(document.may_delegate_to))) != old:
            with located(path := f"agents.{uid}"):
                agents.set_delegates(tx, uid, new)
            yield change("change", path, [FieldChange(name="may_delegate_to", old=old, new=new)])


def _apply_agent(tx: Tx, uid: str, document: AgentDocument, prune: bool) -> Iterator[AppliedChange]:
    with located(path := f"agents.{uid}"):
        before = agents.find_agent(tx, tx.workspace_id, uid)
        name = display_name(document.name) if document.name else before.name if before else uid
        stored_budget = before.budget if before else None
        budget = stored_budget if document.budget is None and not prune else changed_budget(None, document.budget)
        old = {"name": before.name, "budget": stored_budget} if before else {}
        if not (fields := differences(old, {"name": name, "budget": budget})):
            return
        if before:
            agents.rename_agent(tx, uid, name)
        else:
            agents.add_agent_without_key(tx, uid, name)
        if budget != stored_budget:
            change_agent_budget(tx, uid, None)  # A change would keep the limits that it does not name.
            change_agent_budget(tx, uid, budget)
        yield change("change" if before else "add", path, fields)
