import time

import pytest
from pydantic import ValidationError

from tests.fakes.github import TOKEN, FakeGitHub, refusal
from wakeline.adapters.api import CredentialsRefused, Permanent, Retryable, UnknownOutcome
from wakeline.adapters.github import GitHubConfig
from wakeline.testing.rig import open_rig


@pytest.fixture
async def rig():
    async with open_rig(FakeGitHub()) as rig:
        yield rig


@pytest.fixture
async def app_rig():
    async with open_rig(FakeGitHub(as_app=True)) as rig:
        yield rig


async def test_a_review_thread_is_answered_in_place(rig):
    root = rig.fake.comment("Why?", kind="pulls")
    answer = rig.fake.comment("@agent explain", kind="pulls", in_reply_to_id=root["comment"]["id"])
    for payload in (root, answer):
        await rig.fake.emit("pull_request_review_comment", payload)
    first, asked = rig.context.facts
    send = rig.answer(asked, text="Because")
    sent = await rig.adapter.send(send)
    assert await rig.adapter.find_sent(send) == sent
    await rig.adapter.send(rig.answer(asked, "edit", text="Since", target_entry_id=sent.entry_id))
    [message] = rig.fake.delivered
    assert (message.id, message.thread_id, message.text) == (sent.entry_id, first.entry.thread_id, "Since")


async def test_read_back_pages_and_believes_only_its_own_marker(rig):
    rig.fake.page_size = 1
    send = rig.answer(await rig.converse(), text="Once")
    rig.fake.comment(f"<!-- wakeline:{send.key} -->\n\nA copy")
    assert await rig.adapter.find_sent(send) is None
    sent = await rig.adapter.send(send)
    assert await rig.adapter.find_sent(send) == sent


@pytest.mark.parametrize(
    ("text", "shown"),
    [
        ("@org/all and @sam", "@|org/all and @sam"),
        ("_@org/all_ &#64;org/all @org\\/all", "_@|org/all_ \\&#64;|org/all @|org\\\\/all"),
        ("`@scope/pkg`\n\n```\n@scope/pkg\n```", "`@scope/pkg`\n\n```\n@scope/pkg\n```"),
        ("`a\nb` @org/all `c`", "`a\nb` @|org/all `c`"),
        ("https://npm.test/@scope/pkg", "https://npm.test/@scope/pkg"),
    ],
)
async def test_an_agent_cannot_ping_a_team(rig, text, shown):
    await rig.adapter.send(rig.answer(await rig.converse(), text=text))
    assert rig.fake.delivered[0].text == shown.replace("|", "\u200b")
    assert rig.adapter.measure(text) >= len(list(rig.fake.comments.values())[-1]["body"])


async def test_reactions(rig):
    asked = await rig.converse()
    comment = asked.entry.id.replace("comment:", "issues/comments/")
    for target, reaction in [
        (asked.entry.id, "eyes"),
        ("issue:1", "👍🏽"),
        ("issue:1", ":tada:"),
        ("review:5", "eyes"),
    ]:
        await rig.adapter.send(rig.answer(asked, "react", target_entry_id=target, reaction=reaction))
    assert rig.fake.reactions == [(comment, "eyes"), ("issues/1", "+1"), ("issues/1", "hooray")]
    with pytest.raises(Permanent, match="rocket"):
        await rig.adapter.send(rig.answer(asked, "react", target_entry_id="issue:1", reaction="🦄"))


async def test_deleting_twice_is_no_error_and_an_issue_is_never_changed(rig):
    asked = await rig.converse()
    sent = await rig.adapter.send(rig.answer(asked, text="Oops"))
    for _ in range(2):
        await rig.adapter.send(rig.answer(asked, "delete", target_entry_id=sent.entry_id))
    assert len(rig.fake.comments) == 1
    with pytest.raises(Permanent, match="Only a comment"):
        await rig.adapter.send(rig.answer(asked, "edit", text="x", target_entry_id="issue:1"))


@pytest.mark.parametrize("channel_id", ["example/widgets", "example/..#1", "a/b/c#1", "a/b?c#1"])
async def test_a_channel_must_be_an_issue(rig, channel_id):
    with pytest.raises(Permanent, match="owner/repository#number"):
        await rig.adapter.send(rig.answer(await rig.converse(), text="Hello", channel_id=channel_id))


@pytest.mark.parametrize(
    ("status", "message", "reset_in_s", "kind", "wait_s"),
    [
        (403, "API rate limit exceeded", 900, Retryable, 900),
        (403, "You have exceeded a secondary rate limit", None, Retryable, 60),
        (403, "Resource not accessible by integration", None, Permanent, None),
        (404, "Not Found", None, Permanent, None),
        (502, "Server Error", None, UnknownOutcome, None),
        (503, "Unavailable", None, UnknownOutcome, None),
    ],
)
async def test_errors_are_classified(rig, status, message, reset_in_s, kind, wait_s):
    send = rig.answer(await rig.converse(), text="Hello")
    limits = reset_in_s and {"X-RateLimit-Remaining": "0", "X-RateLimit-Reset": str(int(time.time()) + reset_in_s)}
    rig.fake.answers.append(refusal(status, message, limits))
    with pytest.raises(kind, match=message) as raised:
        await rig.adapter.send(send)
    assert getattr(raised.value, "after_s", None) == pytest.approx(wait_s, abs=30)


async def test_an_app_keeps_its_token_until_it_is_revoked(app_rig):
    rig = app_rig
    asked = await rig.converse()
    assert asked.entry.addressed
    for text in ("One", "Two"):
        await rig.adapter.send(rig.answer(asked, text=text))
    assert len(rig.fake.installation_tokens) == 1
    rig.fake.installation_tokens.clear()
    send = rig.answer(asked, text="Three")
    with pytest.raises(Retryable):
        await rig.adapter.send(send)
    assert await rig.adapter.send(send) == await rig.adapter.find_sent(send)
    with pytest.raises(CredentialsRefused):
        await rig.make_adapter(app_id=1).send(send)
    with pytest.raises(Permanent, match="not installed"):
        await rig.adapter.send(rig.answer(asked, text="Four", channel_id="example/other#1"))


@pytest.mark.parametrize("line_end", ["\r\n", " ", "\\n", ""])
async def test_a_private_key_survives_pasting(app_rig, line_end):
    key = app_rig.fake.config()["private_key"].replace("\n", line_end)
    account = await app_rig.make_adapter(private_key=key).check()
    assert (account.name, account.problems) == ("@agent", ())


async def test_check_names_what_is_missing(rig, app_rig):
    assert (await rig.adapter.check()).problems == ()
    rig.fake.scopes = "gist"
    assert "`repo`" in (await rig.adapter.check()).problems[0]
    app_rig.fake.app["permissions"]["issues"] = "read"
    permission, event = (await app_rig.make_adapter(wake_on="workflow_run.completed:failure").check()).problems
    assert "`issues`" in permission and "`workflow_run`" in event


@pytest.mark.parametrize(
    ("config", "cause"),
    [
        ({}, "either `token`"),
        ({"token": TOKEN, "app_id": "1"}, "either `token`"),
        ({"app_id": "1", "private_key": "key.pem"}, "whole content"),
        ({"token": TOKEN, "wake_on": ["issues opened"]}, "event.action"),
        ({"token": TOKEN, "webhook_secret": " "}, "webhook_secret"),
    ],
)
def test_a_bad_config_names_its_cause(config, cause):
    with pytest.raises(ValidationError, match=cause):
        GitHubConfig.model_validate({"webhook_secret": "s"} | config)
