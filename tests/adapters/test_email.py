"""The email adapter against real Dovecot and Postfix."""

import shutil
import time
from dataclasses import replace

import pytest

from tests.fakes.email import Mailbox
from tests.support.mail_server import PASSWORD
from wakeline.adapters.api import CredentialsRefused, File, Permanent, Retryable
from wakeline.adapters.email import connection, credentials, servers
from wakeline.testing.conformance import AdapterConformance
from wakeline.testing.rig import open_rig


class TestEmail(AdapterConformance):
    fake = Mailbox


@pytest.fixture
async def rig():
    async with open_rig(Mailbox()) as opened:
        yield opened


def texts(rig):
    return [fact.entry.text for fact in rig.context.facts]


async def connected(rig):
    await rig.until(lambda: rig.context.state.get("position", {}).get("validity"), "the inbox to be open")


async def test_mail_sent_while_it_is_down_arrives_once_and_stays_unread(rig):
    await rig.converse("Before")
    await rig.until(lambda: rig.context.state["position"]["next_uid"] == 2, "the position to be saved")
    await rig.stop()
    await rig.fake.say("Meanwhile")
    await rig.start()
    await rig.converse("After")
    assert texts(rig) == ["Before", "Meanwhile", "After"]
    assert not list(rig.fake.server.maildir(rig.fake.address).glob("cur/*:2,*S*"))


async def test_what_the_mailbox_held_before_is_not_answered(rig, monkeypatch):
    await rig.stop()
    await rig.fake.say("Old")
    rig.context.state.clear()
    monkeypatch.setattr(connection, "_FIRST_LOOK_BACK_S", -5)
    await rig.start()
    await connected(rig)
    await rig.converse("New")
    assert texts(rig) == ["New"]


async def test_a_recreated_mailbox_reuses_uids_and_its_new_mail_still_arrives(rig):
    say_again = await rig.fake.say("Kept")
    second = await rig.converse("Lost with the mailbox")
    await rig.stop()
    validity = rig.context.state["position"]["validity"]
    await rig.until(lambda: time.time() > validity + 1, "the clock, which Dovecot takes UIDVALIDITY from")
    shutil.rmtree(rig.fake.server.maildir(rig.fake.address))
    await say_again()
    await rig.fake.say("New, with an old UID")
    await rig.start()
    await rig.converse("Later")
    assert rig.context.state["position"]["validity"] != validity
    assert len(rig.heard("New, with an old UID")) == 1
    assert len({fact.source_event_id for fact in rig.heard("Kept")}) == 1
    assert rig.heard("New, with")[0].source_event_id != second.source_event_id


async def test_an_unknown_charset_holds_up_nothing(rig):
    head = (
        f"From: {rig.fake.person}\r\nSubject: =?x-nope?q?caf=E9?=\r\nContent-Type: text/plain; charset=x-nope\r\n\r\n"
    )
    await rig.fake.write(head.encode() + b"caf\xe9 ok")
    await rig.converse("The rest")
    assert texts(rig) == ["caf\ufffd ok", "The rest"]


async def test_a_server_without_idle_or_plain_is_polled_after_a_login(rig, monkeypatch):
    monkeypatch.setattr(connection, "_POLL_S", 0.05)
    rig.fake.hidden_capabilities += ["IDLE", "AUTH=PLAIN"]
    await rig.start()
    await rig.converse("One")
    await rig.converse("Two")
    assert not rig.errors


async def test_idle_is_renewed_and_a_dropped_connection_is_made_again(rig, monkeypatch):
    monkeypatch.setattr(connection, "_IDLE_S", 0.02)
    await rig.start()
    await rig.until(lambda: rig.context.signs_of_life > 20, "signs of life in a quiet mailbox")
    assert not rig.errors
    await rig.fake.hang_up()
    await rig.converse()
    assert [type(error) for error in rig.errors] == [Retryable]


async def test_a_reply_joins_the_thread_and_goes_to_the_sender_alone(rig):
    fake = rig.fake
    ids = {"Message_ID": "<3@x.test>", "In_Reply_To": "<2@x.test>", "References": "<1@x.test> <2@x.test>"}
    await fake.write(fake.mail("Well?", Reply_To="eve@others.test", Cc="bob@others.test", **ids))
    fact = await rig.hear("Well?")
    assert (fact.channel.id, fact.entry.thread_id, fact.entry.reply_to_id) == (fake.person, "1@x.test", "2@x.test")
    send = rig.answer(fact, text="**Yes**\n![x](https://x.test/p.png)", subject="RE: re: 予定")
    sent = await rig.adapter.send(send)
    [mail] = fake.mails
    assert {name: mail[name] for name in ("To", "Cc", "Subject", "In-Reply-To", "References", "Auto-Submitted")} == {
        "To": fake.person,
        "Cc": None,
        "Subject": "Re: 予定",
        "In-Reply-To": "<3@x.test>",
        "References": "<1@x.test> <2@x.test> <3@x.test>",
        "Auto-Submitted": "auto-replied",
    }
    assert mail["Message-ID"] == f"<{sent.entry_id}>" and send.key in sent.entry_id
    page = mail.get_body(("html",)).get_content()
    assert "<strong>Yes</strong><br>" in page and "<img" not in page

    subject = "=?utf-8?q?a=0D=0ABcc:_eve@others.test?="
    await rig.adapter.send(replace(send, operation="post", thread_id=None, reply_to_entry_id=None, subject=subject))
    unprompted = fake.mails[1]
    assert [unprompted[name] for name in ("Subject", "Bcc", "Auto-Submitted")] == [subject, None, "auto-generated"]
    with pytest.raises(Permanent, match="one address"):
        await rig.adapter.send(replace(send, channel_id=f"{fake.person}>\r\nRCPT TO:<eve@others.test"))


async def test_files_come_in_and_go_out_unchanged(rig):
    content = bytes(range(256)) * 2000
    mail = rig.fake.mail("See the file")
    mail.add_attachment(content, "application", "pdf", filename="議事録.pdf")
    await rig.fake.write(mail)
    fact = await rig.hear("See the file")
    file = fact.entry.content[-1].file
    assert (file.name, file.size) == ("議事録.pdf", len(content))
    assert b"".join([chunk async for chunk in rig.adapter.download(file)]) == content

    await rig.adapter.send(rig.answer(fact, "file", text="Back", file=File("返信.bin", "bad\r\ntype", content)))
    [returned] = rig.fake.mails[0].iter_attachments()
    assert (returned.get_filename(), returned.get_content()) == ("返信.bin", content)

    await rig.stop()
    for path in rig.fake.server.maildir(rig.fake.address).glob("[nc][eu][wr]/*"):
        path.unlink()
    with pytest.raises(Permanent, match="no longer in the inbox"):
        await anext(rig.adapter.download(file))


async def test_a_daily_limit_is_waited_out(rig):
    with pytest.raises(Retryable, match="Daily limit") as raised:
        await rig.adapter.send(rig.answer(await rig.converse(), channel_id="quota@people.test", text="Hello"))
    assert raised.value.after_s == 3600


@pytest.mark.parametrize(("imap", "smtp"), [("imaps", "smtps"), ("imap", "starttls")])
async def test_tls_is_used_and_its_certificate_is_checked(rig, monkeypatch, imap, smtp):
    server, send = rig.fake.server, rig.answer(await rig.converse(), text="Hello")
    urls = {
        "imap_url": f"{imap}://127.0.0.1:{server.ports[imap]}",
        "smtp_url": f"{smtp.replace('starttls', 'smtp')}://127.0.0.1:{server.ports[smtp]}",
    }
    for call in (rig.make_adapter(**urls).check, lambda: rig.make_adapter(**urls).send(send)):
        with pytest.raises(Retryable, match="certificate was refused"):
            await call()
    monkeypatch.setenv("SSL_CERT_FILE", str(server.certificate))
    await rig.start(**urls)
    await rig.adapter.send(rig.answer(await rig.converse("Over TLS"), text="Hello"))
    await rig.until(lambda: list(server.maildir(rig.fake.person).glob("new/*")), "the reply")


async def test_only_a_server_on_loopback_may_lack_starttls(rig, monkeypatch):
    send = rig.answer(await rig.converse(), text="Hello")
    monkeypatch.setattr(servers, "is_loopback", lambda address: False)
    for call in (rig.adapter.check, lambda: rig.adapter.send(send)):
        with pytest.raises(Retryable, match="offers no STARTTLS"):
            await call()


@pytest.mark.parametrize("auth", ["google", "microsoft"])
async def test_oauth_opens_both_servers(rig, auth):
    await rig.start(**rig.fake.oauth(auth))
    await rig.adapter.send(rig.answer(await rig.converse(), text="Hello"))
    assert len(rig.fake.delivered) == 1
    with pytest.raises(CredentialsRefused, match="invalid_grant"):
        await rig.make_adapter(**rig.fake.oauth(auth) | {"client_secret": "wrong"}).check()


async def test_a_refused_token_pauses_the_account_only_if_it_was_fresh(rig, monkeypatch):
    adapter, rig.fake.access_token = rig.make_adapter(**rig.fake.oauth("google")), "withdrawn"
    with pytest.raises(CredentialsRefused):
        await adapter.check()
    monkeypatch.setattr(credentials, "_FRESH_S", 0)
    with pytest.raises(Retryable):
        await adapter.check()
    rig.fake.access_token = PASSWORD
    assert (await adapter.check()).name == rig.fake.address


async def test_the_check_names_what_will_not_work(rig):
    await rig.fake.say("Hello")
    assert (await rig.adapter.check()).problems == ()
    doubtful = await rig.make_adapter(authserv_id="mx.google.com", trusted_domains="@Gmail.com").check()
    assert ["authserv_id" in doubtful.problems[0], "gmail.com" in doubtful.problems[1]] == [True, True]
    with pytest.raises(CredentialsRefused, match="AUTHENTICATIONFAILED"):
        await rig.make_adapter(password="wrong").check()
