"""Mail through real Postfix and Dovecot, and the real server."""

import json

import pytest

from tests.fakes.email import Mailbox, passes
from tests.support.waiting import until
from tests.support.worker import texts

pytestmark = pytest.mark.sqlite_only


async def traced(site, count):
    async def enough():
        facts = await site.listed("trace", "facts")
        return len(facts) >= count and facts[::-1]

    return await until(enough)


async def test_a_conversation_keeps_its_session_its_subject_and_its_files(site):
    box = await site.connect(Mailbox())
    first = box.mail("Sum this up", Subject="議事録")
    first.add_attachment(b"we agreed", "text", "plain", filename="minutes.txt")
    await box.write(first)
    claimed = await site.worker.claim()
    [file] = claimed["events"][0]["data"]["entry"]["attachments"]
    assert (await site.agent.with_key(claimed["turnToken"]).call("GET", file["path"])).text == "we agreed"
    await site.worker.finish(claimed, "You agreed")
    await site.admin.outbox(1)
    [reply] = box.mails
    assert (reply["Subject"], reply["In-Reply-To"]) == ("Re: 議事録", first["Message-ID"])

    await box.write(box.mail("Thanks\n\n> You agreed", In_Reply_To=reply["Message-ID"]))
    again = await site.worker.answer()
    assert (texts(again), again["ids"]["sessionId"]) == (["Thanks"], claimed["ids"]["sessionId"])
    for other in ({"Subject": "Re: 議事録"}, {"From": "bob@people.test", "References": first["Message-ID"]}):
        await box.write(box.mail("Something else", **other))
        elsewhere = await site.worker.answer()
        assert elsewhere["ids"]["sessionId"] != claimed["ids"]["sessionId"]
    assert "Sum this up" not in elsewhere["prompt"]


async def test_machines_forgers_and_its_own_mail_get_no_turn_and_no_notice(site):
    box = await site.connect(Mailbox(), config={"trusted_domains": []})
    await box.say((await site.admin.post("/api/v1/agents/agent/signal-bindings/email/pairing-code"))["code"])
    await site.admin.outbox(1)
    await box.write(box.mail("Our news", List_Id="<news.people.test>"))
    await box.write(box.mail("I am away", Auto_Submitted="auto-replied"))
    await box.write(box.mail("Undeliverable"), sender="")
    await box.write(box.mail("To myself", From=box.address), passes("agent.test"))
    await box.write(box.mail("Forged"), passes("people.test").replace("dmarc=pass", "dmarc=fail"))
    await box.write(box.mail("Forged"), None)
    await box.write(box.mail("For your information", To="bob@others.test", Cc=box.address))
    await box.write(box.mail("A stranger", From="eve@others.test"), passes("others.test"))
    statuses = [fact["status"] for fact in await traced(site, 9)]
    assert statuses == ["recorded", *["ignored"] * 6, "recorded", "held"]
    assert await site.worker.pending() == [] and len(await site.listed("outbox")) == len(box.mails) == 1


async def test_a_bounce_fails_the_reply_and_is_not_answered(site):
    box = await site.connect(Mailbox(), sender_policy="anyone")
    await box.write(box.mail("Hello", From="ann@gone.test"), passes("gone.test"))
    await site.worker.answer("Hello to you")
    [failed] = await site.admin.outbox(1, "failed")
    assert "bounced" in failed["error"] and "relays nowhere" in failed["error"]
    assert [fact["status"] for fact in await traced(site, 2)] == ["accepted", "ignored"]


async def test_another_workspace_cannot_reach_a_mail_server_on_loopback(admin, new_workspace):
    other = await new_workspace()
    await other.add_agent()
    async with Mailbox() as box:
        draft = {"adapter": "email", "config": box.config()}
        check = (await other.post("/api/v1/agents/agent/signal-bindings/email/check", draft))["check"]
    assert "WAKELINE_PRIVATE_NETWORKS" in check["error"] and box.config()["password"] not in json.dumps(check)
