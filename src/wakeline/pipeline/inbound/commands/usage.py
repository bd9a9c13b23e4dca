"""The command `/usage`."""

from wakeline.common.timezones import find_zone
from wakeline.i18n import join_messages, msg
from wakeline.pipeline.inbound.commands.invocation import CommandResult, Invocation
from wakeline.pipeline.turns.budget_waits import local_time
from wakeline.pipeline.turns.local_time import binding_timezone
from wakeline.workspace.budgets.accounts import Account, budgets_of, describe_amount, person_account
from wakeline.workspace.budgets.limits import daily_limits
from wakeline.workspace.mirror.records import entries_by_id


def askers_zone(call: Invocation) -> str:
    own = call.binding.zone_of(call.sender.id, find_zone(call.sender.timezone))
    return own or binding_timezone(call.queues.tx, call.binding.id)


def usage(call: Invocation) -> CommandResult:
    tx, binding = call.queues.tx, call.binding
    budgets = budgets_of(tx)
    [entry] = entries_by_id(tx, [call.wake.entry_id or ""]).values()
    accounts = {msg("You"): Account("sender", binding.agent_id, binding.id, call.sender.id)}
    # Where strangers may read the answer, it shows only the asker's own spending.
    if not call.is_public() and binding.rules.sender_policy != "anyone":
        if (person := binding.people.get(call.sender.id)) and person.links:
            accounts[msg("You, everywhere")] = person_account(person.id)
        accounts[msg("This channel")] = Account("channel", binding.agent_id, binding.id, entry.channel_id)
        if binding.rules.budget:
            accounts[binding.name] = Account("binding", binding.agent_id, binding.id)
        accounts[msg("All my work")] = Account("agent", binding.agent_id)
    until = local_time(budgets.tomorrow_at(tx.now), askers_zone(call))
    lines = [msg("Spent today, which ends at {until}:", until=until), ""]
    for name, account in accounts.items():
        allowance = budgets.allowance(account)
        limits = daily_limits(allowance.budget) if allowance else {}
        spent = budgets.spending(tx, account).total.by_limit()
        amounts = join_messages(", ", (describe_amount(it, amount, limits.get(it)) for it, amount in spent.items()))
        lines.append(msg("- {cause_name}: {cause}", cause_name=name, cause=amounts))
    return CommandResult(join_messages("\n", lines))
