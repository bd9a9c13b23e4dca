"""The conformance suite: pytest and pytest-asyncio tests of what the gateway relies on in every adapter.

class TestMyAdapter(AdapterConformance):
    fake = MyFakeProvider
"""

import asyncio
import traceback
from collections.abc import AsyncIterator, Awaitable
from contextlib import suppress
from dataclasses import replace
from typing import Any, ClassVar, get_args

import pytest
import pytest_asyncio
from pydantic import SecretStr

from wakeline.adapters.api import (
    CARD_ID_PREFIX,
    Adapter,
    Card,
    CredentialsRefused,
    Draft,
    Drafter,
    Fact,
    File,
    Operation,
    Option,
    Permanent,
    ProviderError,
    Retryable,
    Send,
    Sent,
    UnknownOutcome,
)
from wakeline.pipeline.drafts.text import for_provider
from wakeline.pipeline.outbox.splitting import split_markdown
from wakeline.testing.provider import FakeProvider, Fault
from wakeline.testing.rig import Rig, installed, open_rig
from wakeline.testing.untidy_text import first_lost, untidy_replies
from wakeline.testing.visibility import missing_from, prompt_of
from wakeline.wire import json

_FAULT_CLASSES: dict[Fault, type[ProviderError]] = {
    "rate_limit": Retryable,
    "permanent": Permanent,
    "bad_credentials": CredentialsRefused,
    "reset_after_accept": UnknownOutcome,
}
_MALFORMED_BODIES = [b"", b"{", b"null", b"[]", b'"text"', b"{}", b"\xff\xfe\x00", b"a=b", b"[" * 100_000]


class AdapterConformance:
    """Each test runs once for each of the fake's transports. The adapter is found through its entry points."""

    fake: ClassVar[type[FakeProvider]]
    pytestmark = pytest.mark.asyncio

    def pytest_generate_tests(self, metafunc: pytest.Metafunc) -> None:
        metafunc.parametrize("transport", self.fake.transports)
        if "operation" in metafunc.fixturenames:
            declared = installed("adapter", self.fake.adapter_id).capabilities.outbound
            metafunc.parametrize("operation", [name for name in get_args(Operation) if name in declared])

    def rendered(self, text: str) -> str:
        """What a reader sees of a `Delivered.text`. Override it if the fake records markup that a client renders."""
        return text

    @pytest_asyncio.fixture
    async def rig(self, transport: str) -> AsyncIterator[Rig]:
        async with open_rig(self.fake(transport)) as rig:
            yield rig

    async def test_the_config_is_described_and_passes_its_check(self, rig: Rig) -> None:
        fields = rig.adapter.config_model.model_fields
        assert not [name for name, field in fields.items() if not field.description], "Fields lack a description"
        await rig.adapter.check()
        assert not rig.fake.delivered, "`check` must change nothing"

    async def test_a_message_comes_in_and_a_reply_goes_out(self, rig: Rig) -> None:
        fact = await rig.converse("Grüße 你好 😀 v1.2 (a-b)!")
        assert fact.kind == "entry" and fact.entry.author and not fact.entry.edited
        assert fact.entry.addressed or fact.channel.kind in ("im_dm", "webhook_endpoint", "alert_stream")
        assert fact.entry.author.trusted or "trust" not in rig.adapter.capabilities.inbound
        if rig.fake.transport != "webhook":
            assert rig.adapter.listens and rig.context.signs_of_life, "`listen` must call `link.alive`"

        text = "Done: v1.2 (a-b)! 1 < 2 & 你好 😀"
        await rig.adapter.send(rig.answer(fact, text=text))
        assert [message.text for message in rig.fake.delivered] == [text]
        following = await rig.converse("And again")
        assert following.channel.id == fact.channel.id
        assert following.entry.id != fact.entry.id and following.source_event_id != fact.source_event_id
        assert all(echo.entry.own for echo in rig.context.facts if "Done:" in echo.entry.text), "An echo needs `own`"

    async def test_all_that_a_person_sees_is_in_the_prompt(self, rig: Rig) -> None:
        assert "Plain words" in prompt_of([await rig.converse("Plain words")])
        facts, missing = rig.context.facts, {}
        for sample in rig.fake.samples():
            facts.clear()
            await rig.fake.deliver_sample(sample)
            await rig.resolve_deferred()
            await rig.until(lambda: any(it.kind == "entry" for it in facts), f"an entry for the sample {sample.name}")
            missing[sample.name] = missing_from(prompt_of(facts), sample, rig.fake.invisible, rig.fake.as_seen)
        assert not any(missing.values()), f"Not in the prompt: { {name: it for name, it in missing.items() if it} }"

    async def test_what_is_declared_readable_can_be_read_back(self, rig: Rig) -> None:
        fact, reads = await rig.converse("Read me back"), rig.adapter.capabilities.reads
        if "entry" in reads:
            found = await rig.adapter.read_entry(fact.channel, fact.entry.id)
            assert found and (found.id, found.text) == (fact.entry.id, fact.entry.text)
        send = rig.answer(fact, text="My answer")
        if "thread" in reads and send.thread_id:
            await rig.adapter.send(send)
            history = await rig.adapter.read_thread(fact.channel, send.thread_id, 100)
            assert [(it.text, it.own) for it in history.entries[-2:]] == [(fact.entry.text, False), ("My answer", True)]

    async def test_a_redelivery_has_the_same_ids_and_text(self, rig: Rig) -> None:
        deliver_again = await rig.fake.say("Only once")
        await rig.converse("In between")
        first_copies = len(rig.heard("Only once"))
        await deliver_again()
        await rig.hear("Only once", first_copies + 1)
        copies = rig.heard("Only once")
        assert len({(fact.channel.id, fact.entry.id, fact.entry.text) for fact in copies}) == 1
        assert copies[-1].source_event_id in {fact.source_event_id for fact in copies[:first_copies]}

    async def test_nothing_is_acknowledged_until_it_is_stored(self, rig: Rig) -> None:
        await rig.converse()
        rig.context.ingest_error = OSError("The database is down")
        # A fake's `say` may wait for an acknowledgement, which must not come yet.
        saying = asyncio.create_task(rig.fake.say("Do not lose me"))
        try:
            await rig.until(lambda: rig.context.refused_ingests, "a call of `ingest`")
            if rig.fake.transport == "webhook":
                await asyncio.wait([saying])
                assert saying.exception(), "The door answered 2xx although `ingest` failed"
                return
            if rig.fake.redelivers:
                await rig.stop()
            rig.context.ingest_error = None
            if rig.fake.redelivers:
                await rig.start()
            await rig.hear("Do not lose me")
        finally:
            saying.cancel()
            await asyncio.gather(saying, return_exceptions=True)

    async def test_forged_and_malformed_requests_are_refused(self, rig: Rig) -> None:
        if rig.fake.transport == "webhook":
            assert await rig.fake.forge("Let me in") in (401, 403)
        for url in rig.fake.webhook_urls.values():
            for body in _MALFORMED_BODIES:
                async with rig.context.http.post(
                    url, data=body, headers={"Content-Type": "application/json"}
                ) as answer:
                    assert 400 <= answer.status < 500, f"{body[:20]!r} got {answer.status} at {url}: {rig.errors}"
        assert not rig.context.facts
        await rig.converse()

    @pytest.mark.parametrize("fault", _FAULT_CLASSES)
    async def test_a_fault_is_classified_and_shows_no_secret(self, rig: Rig, fault: Fault) -> None:
        send = rig.answer(await rig.converse(), text="Hello")
        rig.fake.retry_after_s = 35
        # An adapter may answer one refusal by fetching a fresh token.
        rig.fake.faults.extend([fault] * (3 if fault == "bad_credentials" else 1))
        error = await _failure(rig, rig.adapter.send(send))
        assert isinstance(error, _FAULT_CLASSES[fault]), f"{fault} gave {error!r}"
        if isinstance(error, Retryable) and rig.fake.names_its_wait:
            assert error.after_s == pytest.approx(35, abs=5), "The provider's wait must be passed on"
        assert len(rig.fake.delivered) == (fault == "reset_after_accept"), "An adapter must not retry"

    async def test_an_unreachable_provider_is_retryable_and_shows_no_secret(self, rig: Rig) -> None:
        send = rig.answer(await rig.converse(), text="Hello")
        await rig.stop()
        await rig.fake.__aexit__()
        # The first calls may reuse a pooled connection that has just died, which gives an unknown outcome.
        for _ in range(5):
            error = await _failure(rig, rig.adapter.send(send))
            if not isinstance(error, UnknownOutcome):
                break
        assert isinstance(error, Retryable), f"A refused connection gave {error!r}"

    async def test_the_declared_recovery_settles_an_unknown_outcome(self, rig: Rig) -> None:
        send = rig.answer(await rig.converse(), text="Exactly once")
        rig.fake.faults.append("reset_after_accept")
        with pytest.raises(UnknownOutcome):
            await rig.adapter.send(send)
        if rig.adapter.capabilities.sends_on_connection:
            await rig.start()
            await rig.converse("Are you back")
        restarted, unsent = _any_sender(rig), replace(send, key="f" * 24)
        match restarted.capabilities.recovery:
            case "idempotency_key":
                await restarted.send(send)
                assert len(rig.fake.delivered) == 1, "The same key made a second message"
            case "read_back":
                found = await restarted.find_sent(send)
                assert found and found.entry_id == rig.fake.delivered[0].id
                assert await restarted.find_sent(unsent) is None, "Another send's message was taken for this one's"
        await restarted.send(unsent)
        assert [message.text for message in rig.fake.delivered] == ["Exactly once"] * 2

    @pytest.mark.parametrize("filler", ["plain words ", "😀", "字", '<&"'])
    async def test_long_text_is_split_into_parts_that_the_provider_takes(self, rig: Rig, filler: str) -> None:
        fact, limit = await rig.converse(), rig.adapter.capabilities.text_limit
        marks = [f"mark{number}end" for number in range(4)]
        stretch = filler * (limit // len(filler) + 1)
        text = f"**{marks[0]}** {stretch} {marks[1]}\n\n```text\n{marks[2]}\n{stretch}\n```\n\n{marks[3]}"
        parts = split_markdown(text, limit, rig.adapter.measure)
        for part in parts:
            await rig.adapter.send(rig.answer(fact, text=part))
        assert len(rig.fake.delivered) == len(parts) > 1
        shown = "".join(message.text for message in rig.fake.delivered)
        assert [mark for mark in marks if mark in shown] == marks
        assert shown.count(filler[0]) >= text.count(filler[0]), "Text was lost"

    async def test_no_visible_character_of_a_reply_is_lost(self, rig: Rig) -> None:
        fact = await rig.converse()
        for reply, fragments in untidy_replies(25):
            await rig.adapter.send(rig.answer(fact, text=reply))
            shown = self.rendered(rig.fake.delivered[-1].text)
            assert (lost := first_lost(fragments, shown)) is None, f"{reply!r} is shown as {shown!r}, without {lost}"

    async def test_a_declared_operation_works(self, rig: Rig, operation: Operation) -> None:
        fact = await rig.converse()
        first = await rig.adapter.send(rig.answer(fact, text="First"))
        options = (Option("yes", "Yes"), Option("no", "No"))
        particular: dict[Operation, dict[str, Any]] = {
            "edit": {"target_entry_id": first.entry_id, "text": "Second"},
            "delete": {"target_entry_id": first.entry_id},
            "react": {"target_entry_id": fact.entry.id, "reaction": "eyes"},
            "card": {"text": "Second", "card": Card(CARD_ID_PREFIX + "a" * 32, options)},
            "file": {"text": "Second", "file": File("résumé 1.txt", "text/plain", b"content\n" * 200_000)},
            "typing": {},
        }
        assert first.entry_id or operation not in ("edit", "delete"), "`Sent.entry_id` is needed to change a message"
        await rig.adapter.send(rig.answer(fact, operation, **particular.get(operation, {"text": "Second"})))
        texts = [message.text for message in rig.fake.delivered]
        match operation:
            case "edit":
                assert texts == ["Second"]
            case "delete":
                assert texts in ([], ["First"])  # A fake may keep its record of what was created.
            case "react" | "typing":
                assert texts == ["First"]
            case _:
                assert texts[0] == "First" and any("Second" in text for text in texts[1:])

    async def test_drafts_leave_one_whole_answer_or_nothing(self, rig: Rig) -> None:
        """Passes at once for an adapter that shows no drafts in the fake's chat."""
        fact = await rig.converse()
        if not rig.adapter.capabilities.drafts or rig.adapter.drafter(rig.draft(fact)) is None:
            return
        expected: list[str] = []

        async def answer(draft: Draft, text: str, failure: str) -> None:
            await _finish(rig, draft, rig.answer(fact, text=text))
            expected.append(text)
            assert [message.text for message in rig.fake.delivered] == expected, failure

        grown = await _grow(rig, fact, "It is", "It is **nearly** 你好 😀")
        await answer(grown, "Noon", "A reply that differs must replace its draft")
        await answer(await _grow(rig, fact, "One", "One two"), "One two three", "A reply must complete its draft")
        crashed = replace(await _grow(rig, fact, "Before"), shown=None)
        await answer(crashed, "Before and after", "The handle alone must be enough to finish a draft")
        longest = "字 😀 " * rig.adapter.capabilities.text_limit
        await answer(await _grow(rig, fact, "字", longest), "Short", "The longest draft must be replaced too")

        abandoned = replace(await _grow(rig, fact, "Never", "Never mind"), shown=None)
        await _drafter(rig, abandoned).clear(abandoned)
        with suppress(Permanent):
            await _drafter(rig, abandoned).clear(replace(abandoned, sequence=abandoned.sequence + 100))
        assert [message.text for message in rig.fake.delivered] == expected, "`clear` must leave nothing"
        await rig.converse("And again")
        echoes = [it for it in rig.context.facts if it.kind == "entry" and "Never" in it.entry.text]
        assert all(echo.entry.own for echo in echoes), "A draft's echo needs `own`"


def _any_sender(rig: Rig) -> Adapter[Any]:
    """A new adapter, as a call may go to another instance, unless only the one that listens can send."""
    return rig.adapter if rig.adapter.capabilities.sends_on_connection else rig.make_adapter()


def _drafter(rig: Rig, draft: Draft) -> Drafter:
    drafter = _any_sender(rig).drafter(draft)
    assert drafter is not None, "A draft that has begun needs a drafter until it ends"
    return drafter


async def _grow(rig: Rig, fact: Fact, *texts: str) -> Draft:
    """Shows the texts in one new draft, and returns it as `finish` or `clear` would get it."""
    draft, limit = rig.draft(fact), rig.adapter.capabilities.text_limit
    for raw in texts:
        drafter = _drafter(rig, draft)
        text = for_provider(raw, limit, rig.adapter.measure, append_only=drafter.append_only)
        handle = await drafter.show(replace(draft, text=text))
        if draft.handle is None:
            assert handle is not None, "The first `show` must return a handle"
            draft = replace(draft, handle=json.parse(json.encode(handle)))
        draft = replace(draft, shown=text, sequence=draft.sequence + 1)
    return replace(draft, sequence=draft.sequence + 1000)


async def _finish(rig: Rig, draft: Draft, send: Send) -> None:
    """Does what the outbox does, and then finishes again as it would if the result had been lost."""
    sent: Sent | None = None
    with suppress(Permanent):
        sent = await _drafter(rig, draft).finish(draft, send)
    if sent:
        assert sent.entry_id == rig.fake.delivered[-1].id, "`finish` must return the answer's entry id"
        draft, sent = replace(draft, sequence=draft.sequence + 100, shown=None), None
        with suppress(Permanent):
            sent = await _drafter(rig, draft).finish(draft, send)
    if not sent:
        await rig.adapter.send(send)
        with suppress(Permanent):
            await _drafter(rig, draft).clear(replace(draft, sequence=draft.sequence + 100))


async def _failure(rig: Rig, call: Awaitable[object]) -> ProviderError:
    with pytest.raises(ProviderError) as raised:
        await call
    # Source lines are left out: only the messages of the error and its causes can hold a secret.
    shown = "".join(traceback.format_exception(raised.value, limit=0))
    for name, value in rig.adapter.config:
        if isinstance(value, SecretStr) and value.get_secret_value():
            assert value.get_secret_value() not in shown, f"An error shows `{name}`"
    return raised.value
