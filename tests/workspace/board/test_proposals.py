import asyncio

import pytest

from tests.workspace.board.support import party
from wakeline.errors import Conflict, Forbidden
from wakeline.workspace.board import queries
from wakeline.workspace.board.proposals import approve_proposal, reject_proposal, submit_proposal
from wakeline.workspace.identity.users import remove_user


async def submitted(team, **fields):
    proposal = await team.new(team.bot, "proposal", **fields)
    return await team.do(submit_proposal, team.bot, proposal.uuid)


async def test_approval_creates_each_draft_once_with_one_event_each(team):
    drafts = [{"title": "Build", "assignee": party(team.other_bot)}, {"title": "Test"}]
    proposal = await submitted(team, taskDrafts=drafts, documentDrafts=[{"title": "Plan", "content": "Steps"}])
    approvals = (team.do(approve_proposal, person, proposal.uuid) for person in (team.member, team.admin))
    approved, second = await asyncio.gather(*approvals, return_exceptions=True)

    assert isinstance(second, Conflict)
    created = [("task", "created"), ("task", "created"), ("document", "created")]
    assert (await team.changes())[2:] == [("proposal", "updated"), *created]
    task = await team.read(queries.get_item, team.admin, "task", approved.task_drafts[0]["uuid"])
    assert (task.title, task.status, task.proposal_uuid) == ("Build", "assigned", proposal.uuid)
    document = await team.read(queries.get_item, team.admin, "document", approved.document_drafts[0]["uuid"])
    assert document.content == "Steps"
    assert await team.told(team.admin) == ["proposal_submitted"]
    assert await team.told(team.bot) == ["proposal_approved"]
    assert await team.told(team.other_bot) == ["task_assigned"]
    assert len(await team.turns(team.bot)) == len(await team.turns(team.other_bot)) == 1


async def test_no_agent_reviews_and_what_is_under_review_stays_as_it_is(team):
    proposal = await submitted(team)
    for agent in (team.bot, team.other_bot):
        for review in (approve_proposal, reject_proposal):
            with pytest.raises(Forbidden, match="Only a person"):
                await team.do(review, agent, proposal.uuid)
    with pytest.raises(Conflict, match="only a draft"):
        await team.change(team.bot, proposal, taskDrafts=[{"title": "Slipped in"}])
    assert await team.get(proposal) == proposal


async def test_rejection_returns_it_to_draft_and_wakes_its_creator_with_the_reason(team):
    proposal = await submitted(team)
    assert (await team.do(reject_proposal, team.admin, proposal.uuid, "Too broad")).status == "draft"
    [turn] = await team.turns(team.bot)
    assert turn.data["notification"]["action"] == "proposal_rejected"
    assert "Too broad" in turn.data["context"]
    with pytest.raises(Conflict):
        await team.do(approve_proposal, team.admin, proposal.uuid)
    await team.change(team.bot, proposal, title="Narrower")
    assert (await team.do(submit_proposal, team.bot, proposal.uuid)).review_note is None


async def test_a_draft_whose_assignee_has_left_becomes_an_open_task(team):
    proposal = await submitted(team, taskDrafts=[{"title": "Build", "assignee": party(team.member)}])
    await team.store.write(team.workspace_id, remove_user, team.member.id)
    approved = await team.do(approve_proposal, team.admin, proposal.uuid)
    task = await team.read(queries.get_item, team.admin, "task", approved.task_drafts[0]["uuid"])
    assert (task.status, task.assignee) == ("open", None)


async def test_a_member_cannot_approve_their_own_proposal_but_an_admin_can(team):
    for author in (team.member, team.admin):
        proposal = await team.new(author, "proposal")
        await team.do(submit_proposal, author, proposal.uuid)
        if author is team.member:
            with pytest.raises(Forbidden, match="someone else must approve"):
                await team.do(approve_proposal, author, proposal.uuid)
        assert (await team.do(approve_proposal, team.admin, proposal.uuid)).status == "approved"


@pytest.mark.parametrize("rewrite", [{"title": "Mine"}, {"description": "Mine"}, {"taskDrafts": [{"title": "Mine"}]}])
async def test_a_member_cannot_approve_what_they_rewrote(team, rewrite):
    proposal = await submitted(team)
    await team.do(reject_proposal, team.member, proposal.uuid)
    await team.change(team.member, proposal, **rewrite)
    await team.change(team.bot, proposal, documentDrafts=[{"title": "The last word"}])
    await team.do(submit_proposal, team.bot, proposal.uuid)
    with pytest.raises(Forbidden, match="wrote or edited"):
        await team.do(approve_proposal, team.member, proposal.uuid)


async def test_a_member_who_saved_a_draft_unchanged_and_submitted_it_can_approve_it(team):
    proposal = await team.new(team.bot, "proposal")
    await team.change(team.member, proposal, title=proposal.title, description="")
    await team.do(submit_proposal, team.member, proposal.uuid)
    assert (await team.do(approve_proposal, team.member, proposal.uuid)).status == "approved"
