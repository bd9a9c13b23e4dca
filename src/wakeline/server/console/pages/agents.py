"""Agents and their daemons."""

from wakeline.pipeline.turns.pausing import pause_agent, resume_agent
from wakeline.pipeline.turns.views import list_agents, list_turns, show_agents
from wakeline.server.console.rendering import View
from wakeline.server.console.sections import Redirect, Secret, Section, Visit
from wakeline.server.ops.agent_removal import remove_agent
from wakeline.store.paging import Paging
from wakeline.store.transaction import Reader, Tx
from wakeline.workspace.budgets.accounts import read_budgets
from wakeline.workspace.budgets.reports import UsageQuery, report_usage
from wakeline.workspace.identity import agents, credentials

section = Section(admins_only=True)


@section.page("/agents")
def all_agents(reader: Reader, visit: Visit) -> View:
    return View("agents/list", page=list_agents(reader, visit.workspace_id, visit.paging))


@section.page("/agents/{uid}")
def one_agent(reader: Reader, visit: Visit, uid: str) -> View:
    workspace_id = visit.workspace_id
    agent = agents.get_agent(reader, workspace_id, uid)
    return View(
        "agents/one",
        agent=show_agents(reader, workspace_id, [agent])[0],
        public_url=visit.app.public_url,
        usage=report_usage(reader, read_budgets(reader, workspace_id), UsageQuery(agent=uid))["total"],
        bindings=visit.bindings.page(reader, workspace_id, uid, Paging()).items,
        turns=list_turns(reader, workspace_id, uid, None, Paging(8)).items,
        keys=credentials.list_keys(reader, workspace_id, agent.id, visit.paging),
    )


@section.form("/agents")
def add(tx: Tx, visit: Visit) -> Secret:
    return Secret("agent_key", agents.add_agent(tx, visit.fields["uid"], visit.fields["name"].strip() or None)[1])


@section.form("/agents/{uid}")
def rename(tx: Tx, visit: Visit, uid: str) -> None:
    agents.rename_agent(tx, uid, visit.fields["name"])


@section.form("/agents/{uid}/pause")
def pause(tx: Tx, _visit: Visit, uid: str) -> None:
    pause_agent(tx, uid)


@section.form("/agents/{uid}/resume")
def resume(tx: Tx, _visit: Visit, uid: str) -> None:
    resume_agent(tx, uid)


@section.form("/agents/{uid}/delete")
async def remove(visit: Visit, uid: str) -> Redirect:
    await visit.app.store.write(visit.workspace_id, remove_agent, uid)
    return Redirect("/agents")
