import json

import pytest

from tests.fakes.github import REPOSITORY, STRANGER, FakeGitHub, refusal
from tests.fakes.github_samples import HUNK, ON_A_LINE
from tests.support.samples import SAMPLES, sample
from wakeline.adapters.api import CodeLocation, Permanent, PlaceGone, Placeholder, Quote
from wakeline.adapters.github.markdown import split_quotations
from wakeline.testing.rig import open_rig
from wakeline.testing.visibility import Sample, missing_from, prompt_of

SHA = "ab" * 20
# Records of accounts and repositories, and settings, which GitHub does not show with an event.
NOT_SHOWN = {"repository", "head_repository", "repo", "sender", "organization", "installation", "app", "config"}
NOT_SHOWN |= {"_links", "type", "email", "color", "author_association", "side", "action", "changes", "creator"}
# What a written post shows only on another page or in a tooltip.
NOT_SHOWN_WITH_TEXT = {"labels.description", "milestone.description", "milestone.state", "due_on", "sha", "label"}
NOT_SHOWN_WITH_TEXT |= {"state", "mergeable_state", "merge_commit_sha", "original_commit_id", "review.commit_id"}
# These come with the issue's own entry, not with each comment on it.
SIDEBAR = {"labels", "assignee", "assignees", "milestone", "requested_reviewers", "base"}


@pytest.fixture
async def rig():
    async with open_rig(FakeGitHub()) as rig:
        yield rig


async def fact_of(rig, event, payload):
    await rig.fake.emit(event, payload)
    return rig.context.facts[-1]


def without_links_and_times(value):
    if isinstance(value, dict):
        unseen = ("url", "_at", "node_id")
        return {key: without_links_and_times(item) for key, item in value.items() if not key.endswith(unseen)}
    return list(map(without_links_and_times, value)) if isinstance(value, list) else value


async def test_all_that_the_published_payloads_show_is_in_the_prompt(rig):
    sample("github", "ping.json")
    names = [path.name for path in (SAMPLES / "github").iterdir()]
    await rig.start(wake_on=[name.partition(".")[0] for name in names])
    missing = {}
    for name in names:
        payload = json.loads(sample("github", name))
        fact = await fact_of(rig, name.partition(".")[0], payload)
        if fact.kind == "entry":
            invisible = NOT_SHOWN | (set() if fact.entry.id.startswith("event:") else NOT_SHOWN_WITH_TEXT)
            invisible |= (SIDEBAR if "comment" in payload else set()) | (
                SIDEBAR | {"head"} if "review" in payload else set()
            )
            missing[name] = missing_from(prompt_of([fact]), Sample(name, without_links_and_times(payload)), invisible)
    assert len(missing) == 14 and not {name: it for name, it in missing.items() if it}


async def test_a_line_comment_has_its_place_even_when_it_is_outdated(rig):
    current = rig.fake.comment("@agent needed?", kind="pulls", commit_id="new", **ON_A_LINE)
    place = CodeLocation("billing/tally.py", 12, 11, "new", HUNK, "round-down", "new")
    assert (await fact_of(rig, "pull_request_review_comment", current)).entry.content == [place]
    current["comment"] |= {"line": None, "start_line": None, "original_line": 9, "original_commit_id": "old"}
    [outdated] = (await fact_of(rig, "pull_request_review_comment", current)).entry.content
    assert (outdated.line, outdated.start_line, outdated.commit) == (9, None, "old")


async def test_a_review_that_asks_the_agent_brings_its_verdict_and_line_comments(rig):
    review = rig.fake.review("@agent fix these", "changes_requested")
    rig.fake.comment("Unused", kind="pulls", number=3, pull_request_review_id=review["review"]["id"], **ON_A_LINE)
    prompt = prompt_of([await fact_of(rig, "pull_request_review", review)])
    assert all(words in prompt for words in ("changes_requested", "billing/tally.py", "spare_cents", "Unused"))
    rig.fake.answers.append(refusal(502, "Bad Gateway"))
    assert isinstance((await fact_of(rig, "pull_request_review", review)).entry.content[-1], Placeholder)
    approval = await fact_of(rig, "pull_request_review", rig.fake.review(None, "approved"))
    assert not approval.entry.addressed and "approved" in prompt_of([approval])


@pytest.mark.parametrize(
    ("body", "text", "quotations"),
    [
        ("> a\r\n> b\r\n\r\n/stop", "/stop", ["a\nb"]),
        ("> a\n/stop", "", ["a\n/stop"]),
        ("> a\n\nyes\n\n> b\n\nno", "[quotation 1]\n\nyes\n\n[quotation 2]\n\nno", ["a", "b"]),
        ("```\n> npm test\n```", "```\n> npm test\n```", []),
        ("> ```\n> x\n\nmine", "mine", ["```\nx"]),
        ("> [!NOTE]\n> mine", "> [!NOTE]\n> mine", []),
    ],
)
def test_quotations_are_set_apart_from_the_writers_words(body, text, quotations):
    assert split_quotations(body) == (text, quotations)


async def test_no_form_of_quotation_mentions_the_agent(rig):
    for body in ("> @agent go", "- > @agent go", "<blockquote>\n\n@agent go\n\n</blockquote>", "> " * 80 + "@agent go"):
        assert not (await fact_of(rig, "issue_comment", rig.fake.comment(body))).entry.addressed, body
    entry = (await fact_of(rig, "issue_comment", rig.fake.comment("> It is slow\n\n@agent why?"))).entry
    assert (entry.addressed, entry.text, entry.content) == (True, "@agent why?", [Quote("It is slow")])


@pytest.mark.parametrize("private", [True, False])
async def test_uploads_are_attachments_and_other_images_are_named(rig, private):
    rig.fake.repository["private"] = private
    first, second = rig.fake.upload(b"one"), rig.fake.upload(b"two")
    body = f'![a]({first}) <img width="9" src="{second}" /> {first}. ![b](https://images.invalid/b.png)'
    entry = (await fact_of(rig, "issue_comment", rig.fake.comment(body))).entry
    assert [b"".join([it async for it in rig.adapter.download(file)]) for file in entry.attachments] == [b"one", b"two"]
    assert entry.content == [Placeholder("the image at https://images.invalid/b.png")]


async def test_any_shape_of_an_event_without_text_is_taken(rig):
    approved = {"action": "approved", "comment": "Ship it", "workflow_run": {"id": 5, "head_repository": {"id": 1}}}
    for event, payload in [
        ("deployment_review", approved),
        ("issues", {"action": "pinned", "issue": 5}),
        ("x", {"ref": 1}),
    ]:
        await rig.fake.emit(event, payload)
    assert await rig.fake.attempt("unheard_of", b"[]", "a-list") == 200
    assert not rig.context.facts
    await rig.start(wake_on="deployment_review")
    assert "comment: Ship it" in prompt_of([await fact_of(rig, "deployment_review", approved)])


@pytest.mark.parametrize("as_app", [False, True])
@pytest.mark.parametrize(
    ("event", "kind", "number", "channel"),
    [("commit_comment", "commits", SHA, f"@{SHA}"), ("discussion_comment", "discussions", 4, "#4")],
)
async def test_a_comment_on_a_commit_or_a_discussion_is_answered_there(event, kind, number, channel, as_app):
    async with open_rig(FakeGitHub(as_app=as_app)) as rig:
        fake = rig.fake
        fake.page_size = 1
        fake.comment("Elsewhere", kind=kind, number=number)
        root = fake.comment("First", kind=kind, number=number)["comment"]["id"]
        parent = {"parent_id": root} if kind == "discussions" else {}
        fact = await fact_of(rig, event, fake.comment("@agent why?", kind=kind, number=number, **parent))
        assert fact.entry.addressed and fact.entry.author.trusted
        send = rig.answer(fact, text="Because")
        sent = await rig.adapter.send(send)
        assert await rig.adapter.find_sent(send) == sent
        thread_id = fact.entry.thread_id or fact.channel.route["opening_entry_id"]
        history = await rig.adapter.read_thread(fact.channel, thread_id, 10)
        assert history.entries[0].id == thread_id and history.entries[-1].own
        assert [it.text for it in history.entries[-3:]] == ["First", "@agent why?", "Because"]

        await rig.adapter.send(rig.answer(fact, "react", target_entry_id=fact.entry.id, reaction="👍"))
        await rig.adapter.send(rig.answer(fact, "edit", target_entry_id=sent.entry_id, text="Since"))
        assert [(it.channel_id, it.thread_id, it.text) for it in fake.delivered] == [
            (REPOSITORY + channel, fact.entry.thread_id, "Since")
        ]
        for _ in range(2):
            await rig.adapter.send(rig.answer(fact, "delete", target_entry_id=sent.entry_id))
        assert len(fake.comments) == 3 and len(fake.reactions) == 1


async def test_a_new_discussion_is_answered_with_a_top_level_comment(rig):
    opened = {"action": "created", "discussion": rig.fake.discussion(4, body="@agent ideas?")}
    await rig.adapter.send(rig.answer(await fact_of(rig, "discussion", opened), text="Some"))
    assert [(it.id.partition(":")[0], it.thread_id) for it in rig.fake.delivered] == [("discussion_comment", None)]


async def test_a_long_issue_is_read_back_from_its_last_pages(rig):
    for number in range(350):
        rig.fake.comment(f"Comment {number}", user=STRANGER)
    fact = await rig.converse()
    history = await rig.adapter.read_thread(fact.channel, "issue:1", 200)
    opening, first, *_, last = history.entries
    assert (opening.id, first.text, last.id, len(history.entries)) == ("issue:1", "Comment 151", fact.entry.id, 201)
    assert not history.complete and not first.author.trusted


async def test_a_refused_comment_names_the_limits_of_a_fine_grained_token(rig):
    send = rig.answer(await rig.converse(), text="Hello")
    for token, is_named in (("github_pat_made_up", True), ("ghp_made_up", False)):
        rig.fake.token = token
        await rig.start()
        rig.fake.answers.append(refusal(403, "Resource not accessible by personal access token"))
        with pytest.raises(Permanent) as refused:
            await rig.adapter.send(send)
        assert ("classic token" in str(refused.value)) == is_named


@pytest.mark.parametrize(
    ("event", "kind"), [("pull_request_review_comment", "pulls"), ("discussion_comment", "discussions")]
)
async def test_a_deleted_thread_or_issue_is_reported_as_gone(rig, event, kind):
    fact = await fact_of(rig, event, rig.fake.comment("@agent why?", kind=kind, number=4))
    rig.fake.comments.clear()
    with pytest.raises(PlaceGone) as thread:
        await rig.adapter.send(rig.answer(fact, text="Because"))
    assert (thread.value.gone, thread.value.open_to_channel) == ("thread", True)
    send = rig.answer(await rig.converse(), text="Hello")
    rig.fake.answers.append(refusal(410, "This issue was deleted"))
    with pytest.raises(PlaceGone) as issue:
        await rig.adapter.send(send)
    assert issue.value.gone == "channel"
