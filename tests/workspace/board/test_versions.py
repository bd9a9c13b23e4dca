"""Two edits of one thing: they merge, or the second is refused. Neither is erased."""

from random import Random

import pytest

from wakeline.workspace.board import items, proposals
from wakeline.workspace.board.inputs import INPUTS
from wakeline.workspace.board.text_merge import merge_texts
from wakeline.workspace.board.versions import BaseVersion, EditConflict, Outdated


def change_from(team, caller, read, basis=None, **fields):
    changes = INPUTS[read.type][1](**fields)
    return team.do(items.change_item, caller, read.uuid, changes, basis or BaseVersion.at(read.version))


@pytest.mark.parametrize(
    ("kind", "text"),
    [("task", "description"), ("idea", "content"), ("document", "content"), ("proposal", "description")],
)
async def test_edits_of_different_fields_merge_and_edits_of_one_conflict(team, kind, text):
    read = await team.new(team.admin, kind, **{text: "original"})
    await change_from(team, team.admin, read, **{text: "first"})
    merged = await change_from(team, team.member, read, title="Renamed")
    assert (merged.title, getattr(merged, text), merged.version) == ("Renamed", "first", 3)

    with pytest.raises(EditConflict, match=f"`{text}`") as refused:
        await change_from(team, team.member, read, title="Renamed", **{text: "second"})
    assert refused.value.details == {"fields": [text], "current": merged}
    assert await team.get(read) == merged
    assert getattr(await change_from(team, team.member, merged, **{text: "second"}), text) == "second"


async def test_a_comment_or_a_repeated_edit_is_no_new_version(team):
    read = await team.new(team.admin)
    await team.comment(team.member, read, "Hello")
    assert [(await change_from(team, team.admin, read, title="Again")).version for _ in range(2)] == [2, 2]


async def test_a_claim_conflicts_with_an_older_change_of_status(team):
    read = await team.new(team.admin)
    await team.do(items.claim_item, team.bot, "task", read.uuid)
    with pytest.raises(EditConflict, match="`status`"):
        await change_from(team, team.admin, read, status="closed")


async def test_an_overwrite_covers_only_the_text_that_was_shown(team):
    read = await team.new(team.admin, description="original")
    shown = await team.change(team.admin, read, description="first")
    await team.change(team.admin, read, description="third")
    basis = BaseVersion((read.version,), {"description": "original"}, {"description": shown.version})
    with pytest.raises(EditConflict):
        await change_from(team, team.member, read, basis, description="second")


async def test_a_review_does_not_cover_a_proposal_that_was_rewritten_since(team):
    draft = await team.new(team.bot, "proposal")
    read = await team.do(proposals.submit_proposal, team.bot, draft.uuid)
    await team.do(proposals.reject_proposal, team.member, draft.uuid)
    await team.change(team.bot, draft, taskDrafts=[{"title": "Slipped in"}])
    await team.do(proposals.submit_proposal, team.bot, draft.uuid)
    with pytest.raises(Outdated) as refused:
        await team.do(proposals.approve_proposal, team.admin, draft.uuid, None, BaseVersion.at(read.version))
    assert refused.value.details["fields"] == ["status", "taskDrafts"]


@pytest.mark.parametrize(
    ("original", "one", "other", "merged"),
    [
        ("original", "top\noriginal", "original\nbottom", "top\noriginal\nbottom"),
        ("a\nb\nc\n", "A\nb\nc\n", "a\nb\n", "A\nb\n"),
        ("a\nb", "A\nb", "a\nB", None),
        ("a", "a\nb", "a\nc", None),
        ("a\nb\nc", "", "a\nb\nC", None),
        ("x\nx\nx\ny", "x\nx\ny", "X\nx\nx\ny", None),
    ],
)
def test_lines_merge_only_when_the_edits_are_apart(original, one, other, merged):
    assert merge_texts(original, one, other) == merge_texts(original, other, one) == merged


def test_a_merge_has_both_edits_and_nothing_else():
    random, merges = Random(0), 0
    for _ in range(500):
        lines = [str(number) for number in range(8)]
        edits = []
        for name in "ab":
            start = random.randint(0, 8)
            edits.append([*lines[:start], name, *lines[start + random.randint(0, 2) :]])
        if merged := merge_texts(*("\n".join(text) for text in (lines, *edits))):
            merges += 1
            assert sorted(merged.split("\n")) == sorted({*edits[0]} & {*edits[1]} | {"a", "b"})
    assert merges > 100
