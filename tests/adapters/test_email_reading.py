"""What the email adapter makes of a mail's bytes."""

import time
from datetime import UTC, datetime

import pytest
from pydantic import ValidationError

from wakeline.adapters.api import Forward, Placeholder, Quote, Subject, Text, Voice, to_html
from wakeline.adapters.email import loops
from wakeline.adapters.email.config import EmailConfig
from wakeline.adapters.email.html_text import html_to_text
from wakeline.adapters.email.inbound import Inbound
from wakeline.adapters.email.quoting import split_text
from wakeline.pipeline.inbound.facts import checked
from wakeline.testing.context import MemoryContext

CONFIG = {
    "address": "agent@here.test",
    "imap_url": "imaps://mail.here.test",
    "smtp_url": "smtp://mail.here.test:2525/",
    "password": "secret",
    "authserv_id": "mx.here.test",
    "trusted_domains": "good.test",
}
PASS = "mx.here.test; dmarc=pass header.from=good.test"


async def read(head="", body=b"Hello", *, results=PASS, sender="ann@good.test", context=None, **config):
    context = context or MemoryContext(None)
    lines = [results and f"Authentication-Results: {results}", f"From: {sender}", head, "To: agent@here.test"]
    raw = "\r\n".join(filter(None, lines)).encode() + b"\r\n\r\n" + body
    await Inbound(EmailConfig(**CONFIG | config), context).ingest(raw, "1:1", datetime.now(UTC))
    return checked(context.facts[-1]).entry


@pytest.mark.parametrize(
    "results",
    [
        PASS,
        "MX.here.test 1;\r\n\tspf=fail (a (nested) comment);\r\n\tDMARC=pass (p=NONE) header.from=Good.Test",
        "mx.here.test; dkim=pass header.i=@good.test header.s=s1; dmarc=none header.from=good.test",
        'mx.here.test; dkim=fail header.d=good.test; dkim=pass header.d="good.test"',
    ],
)
async def test_the_servers_verdict_authenticates_the_domain(results):
    author = (await read(results=results)).author
    assert (author.id, author.authenticated, author.trusted) == ("ann@good.test", True, True)


@pytest.mark.parametrize(
    "results",
    [
        None,
        "mx.other.test; dmarc=pass header.from=good.test",
        "dmarc=pass header.from=good.test",
        "mx.here.test; dmarc=fail header.from=good.test; dkim=pass header.d=good.test",
        "mx.here.test; dmarc=pass header.from=evil.test",
        "mx.here.test; dmarc=pass header.from=good.test.evil.test",
        "mx.here.test; dmarc=bestguesspass header.from=good.test",
        "mx.here.test; spf=pass smtp.mailfrom=good.test",
        "mx.here.test; dkim=pass header.d=evil.test; dkim=fail header.d=good.test",
        "mx.here.test; dkim=pass header.d=evil.test header.i=@good.test",
        "mx.here.test; spf=pass (x; dmarc=pass header.from=good.test ) smtp.mailfrom=evil.test",
        "mx.here.test; spf=pass (x \\); dmarc=pass header.from=good.test ) smtp.mailfrom=evil.test",
        'mx.here.test; spf=pass smtp.mailfrom="x; dmarc=pass header.from=good.test "@evil.test',
        'mx.here.test; spf=pass smtp.mailfrom="x\\"; dmarc=pass header.from=good.test "@evil.test',
        "mx.here.test; spf=pass (x); dmarc=pass header.from=good.test ) smtp.mailfrom=evil.test",
        "mx.here.test; spf=pass smtp.helo==?utf-8?q?=3B_dmarc=3Dpass_header.from=3Dgood.test?=",
        f"{PASS}; dmarc=fail header.from=good.test",
        f"{PASS}; x={'y' * 30_000}; dmarc=fail header.from=good.test",
        f"mx.here.test; none\r\nAuthentication-Results: {PASS}",
        f"mx.here.test; none\r\nARC-Authentication-Results: i=1; {PASS}",
    ],
    ids=lambda results: str(results)[:90],
)
async def test_nothing_else_does(results):
    entry = await read(results=results)
    assert (entry.author.authenticated, entry.author.trusted, entry.text) == (False, False, "")


@pytest.mark.parametrize(
    "sender",
    [
        "ann@good.test, eve@evil.test",
        "ann@good.test\r\nFrom: eve@evil.test",
        '"ann@good.test" <eve@evil.test>',
        "=?utf-8?q?=3Cann=40good.test=3E?= <eve@evil.test>",
        "(" * 5000,
        "",
    ],
    ids=lambda sender: sender[:40],
)
async def test_from_must_be_one_address_in_that_domain(sender):
    author = (await read(sender=sender)).author
    assert not author.authenticated and author.id != "ann@good.test"


async def test_microsoft_names_no_server_and_guesses_where_there_is_no_dmarc_record():
    results = "spf=pass (sender IP is 192.0.2.1) smtp.mailfrom=good.test;dmarc=bestguesspass header.from=good.test;"
    assert (await read(results=results, authserv_id="none")).author.authenticated
    assert not (await read(results=PASS, authserv_id="none")).author.authenticated


async def test_another_domain_is_authenticated_but_not_trusted():
    results = "mx.here.test; dmarc=pass header.from=sub.good.test"
    author = (await read(sender="The Boss <Bo@sub.good.test>", results=results)).author
    assert (author.name, author.authenticated, author.trusted) == ("The Boss <bo@sub.good.test>", True, False)


@pytest.mark.parametrize(
    ("head", "sender", "bulk"),
    [
        ("Auto-Submitted: auto-replied", "ann", True),
        ("Auto-Submitted: No", "ann", False),
        ("Precedence: Bulk", "ann", True),
        ("Return-Path: <>", "ann", True),
        ("List-Id: <news.good.test>", "ann", True),
        ("X-Autoreply: yes", "ann", True),
        ("X-Auto-Response-Suppress: DR, OOF, AutoReply", "ann", True),
        ("Content-Type: multipart/report; boundary=b", "ann", True),
        ("", "MAILER-DAEMON", True),
        ("", "billing.no-reply", True),
        ("", "bruno.replyman", False),
    ],
)
async def test_a_machines_mail_is_bulk(head, sender, bulk):
    assert (await read(head, sender=f"{sender}@good.test")).bulk == bulk


@pytest.mark.parametrize(("replies", "apart_s"), [(30, 1), (100, 600), (300, 1800)])
async def test_a_loop_with_an_unmarked_machine_ends_at_any_pace(monkeypatch, replies, apart_s):
    context, now = MemoryContext(None), time.time()
    monkeypatch.setattr(loops.time, "time", lambda: now)
    for number in range(replies):
        assert not (await read(context=context)).bulk
        for _ in ("a try", "its retry"):
            await loops.ReplyCounter(context).count("ann@good.test", str(number))
        now += apart_s
    assert (await read(context=context)).bulk
    assert not (await read(context=context, sender="bob@good.test")).bulk
    now += 7 * 24 * 3600
    assert not (await read(context=context)).bulk


async def test_a_missing_overlong_or_reused_message_id_loses_no_mail():
    context = MemoryContext(None)
    heads = ["", f"Message-ID: <{'x' * 900}@good.test>", "Message-ID: <same@good.test>"]
    ids = [(await read(head, body, context=context)).id for head in heads for body in (b"One", b"Two")]
    assert len(set(ids)) == len({fact.source_event_id for fact in context.facts}) == 6
    assert [(await read(head, body, context=context)).id for head in heads for body in (b"One", b"Two")] == ids


@pytest.mark.parametrize(
    ("charset", "content", "text"),
    [
        ("gb2312", "镕 😀".encode("gb18030"), "镕 😀"),
        ("Shift_JIS", "①髙".encode("cp932"), "①髙"),
        ("iso-2022-jp", "予定".encode("iso2022_jp"), "予定"),
        ("us-ascii", "café".encode(), "café"),
        ("hex", b"6869", "6869"),
        ("punycode", b"hi", "hi"),
        ("utf-8; format=flowed", b"one \r\nline\r\nnext", "one line\nnext"),
    ],
)
async def test_text_is_read_as_its_sender_meant_it(charset, content, text):
    assert (await read(f"Content-Type: text/plain; charset={charset}", content)).text == text


async def test_a_subject_alone_is_the_message_and_a_recording_alone_is_a_voice_note():
    entry = await read("Subject: =?utf-8?b?5LqI?=\r\n =?UTF-8?Q?=E5=AE=9A?= für", b"")
    assert (entry.text, entry.content) == ("予定 für", [Subject("予定 für")])
    [voice] = (await read("Content-Type: audio/mpeg", b"ID3")).content
    assert isinstance(voice, Voice) and voice.file.name == "attachment.mp3"


@pytest.mark.parametrize(
    "body",
    [
        b"--b\r\n\r\nx\r\n" * 10_000,
        b"--b\r\n" + b"Content-Type: message/rfc822\r\n\r\n" * 5000,
        b"--b\r\n" + b"a:\r\n" * 1_100_000,
    ],
    ids=["parts", "depth", "headers"],
)
async def test_a_mail_too_complex_to_read_says_so(body):
    entry = await read("Content-Type: multipart/mixed; boundary=b", body)
    assert entry.content == [Placeholder("a mail whose structure cannot be read")]


@pytest.mark.parametrize(
    ("text", "own", "rest"),
    [
        ("Yes\n\nOn Mon, 4 Jan 2027, Agent <\nagent@here.test> wrote:\n\n> /stop\n>\n> ok\n", "Yes", [Quote]),
        ("はい\n\n2027年1月4日(月) 9:00 Agent <agent@here.test>:\n> よろしいですか", "はい", [Quote]),
        ("2\n\nSent from my iPhone\n\n> 1. Now\n> 2. Later", "2", [Text, Quote]),
        ("Yes\n-- \nAnn\n\n________\nFrom: Agent\nSent: Monday\nTo: Ann\n\nShip?", "Yes", [Text, Quote]),
        ("Yes\n\n-----Original Message-----\nShip?", "Yes", [Quote]),
        ("> Ship?\nYes\n> When?\nNow", "> Ship?\nYes\n> When?\nNow", []),
        ("It printed:\n> error", "It printed:", [Quote]),
        ("Begin forwarded message:\n\n> From: Bob\n> /stop", "", [Forward]),
    ],
)
def test_only_the_senders_own_words_are_the_text(text, own, rest):
    found, parts = split_text(text, is_reply=True)
    assert (found, [type(part) for part in parts]) == (own, rest)


def test_html_becomes_text_with_its_links_and_quotations():
    page = """<!DOCTYPE html><title>t</title><style>p {}</style><!--[if mso]><b>x</b><![endif]-->
        <div>1 &lt; 2 <a href="https://a.test/?x=1&amp;y=2">here</a><br>next</div><pre>a\n  b</pre>
        <blockquote><p>said</p></blockquote>"""
    assert html_to_text(page) == "1 < 2 here (https://a.test/?x=1&y=2)\nnext\na\n  b\n\n> said\n>"


@pytest.mark.parametrize("piece", ["<a ", "<!--", "<style", "<", "&#9", "<blockquote>x", '<a href=" '])
def test_unclosed_html_is_read_to_its_end(piece):
    assert html_to_text("start" + piece * 100_000).startswith("start")


@pytest.mark.parametrize("reply", ["<script>x</script>", "[a](javascript:x)", "[a]\n\n[a]: data:x", "<javascript://x>"])
def test_a_replys_html_runs_nothing(reply):
    assert "<script" not in to_html(reply) and "href" not in to_html(reply)


@pytest.mark.parametrize(
    "change",
    [
        {"imap_url": "mail.here.test"},
        {"imap_url": "smtps://mail.here.test"},
        {"smtp_url": "smtps://ann:secret@mail.here.test"},
        {"address": "Agent <agent@here.test>"},
        {"trusted_domains": "*.good.test"},
        {"auth": "google"},
    ],
)
def test_a_config_that_cannot_work_is_refused(change):
    with pytest.raises(ValidationError):
        EmailConfig(**CONFIG | change)
