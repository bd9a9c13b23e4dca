"""Sets the budgets of agents, users and single senders. A binding's budgets are among its rules."""

from wakeline.errors import BadRequest
from wakeline.i18n import msg
from wakeline.store.schema.bindings import bindings
from wakeline.store.schema.identity import agents, users
from wakeline.store.transaction import Tx
from wakeline.wire.budget import Budget, changed_budget
from wakeline.workspace.audit.recording import changes, record, record_changes
from wakeline.workspace.bindings.routing import routing_of
from wakeline.workspace.bindings.rules import MAX_SENDER_BUDGETS
from wakeline.workspace.identity.agents import get_agent
from wakeline.workspace.identity.users import get_user
from wakeline.workspace.identity.workspaces import budgets_changed


def change_agent_budget(tx: Tx, uid: str, change: Budget | None) -> None:
    agent = get_agent(tx, tx.workspace_id, uid)
    row = {"id": agent.id, "budget": changed_budget(agent.budget, change)}
    tx.update(agents, [row])
    record_changes(tx, "agent.changed", agent.id, agent.uid, agent._asdict(), row)
    budgets_changed(tx)
    tx.touch("agents")


def change_user_budget(tx: Tx, user_id: str, change: Budget | None) -> None:
    user = get_user(tx, tx.workspace_id, user_id)
    budget = changed_budget(user.budget, change)
    tx.update(users, [{"id": user.id, "budget": budget}])
    record_changes(tx, "user.changed", user.id, user.name, {"budget": user.budget}, {"budget": budget})
    budgets_changed(tx)
    tx.touch("people")


def change_sender_budget(
    tx: Tx, agent_uid: str, binding_name: str, sender_id: str, change: Budget | None
) -> Budget | None:
    """Returns the sender's own budget. The sender need not have written yet."""
    if not sender_id:
        raise BadRequest("Give the provider's id of the sender")
    binding = routing_of(tx).named(agent_uid, binding_name)
    own = dict(binding.rules.sender_budgets)
    if budget := changed_budget(own.pop(sender_id, None), change):
        own[sender_id] = budget
    if len(own) > MAX_SENDER_BUDGETS:
        raise BadRequest(msg("At most {n} senders of a binding can have a budget of their own", n=MAX_SENDER_BUDGETS))
    tx.update(bindings, [{"id": binding.id, "rules": binding.rules.model_dump() | {"sender_budgets": own}}])
    if changed := changes({"budget": binding.rules.sender_budgets.get(sender_id)}, {"budget": own.get(sender_id)}):
        record(tx, "sender.changed", sender_id, binding=binding.full_name, **changed)
    budgets_changed(tx)
    tx.touch("bindings")
    return budget
