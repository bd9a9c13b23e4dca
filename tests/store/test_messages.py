"""A message is read back with its template and arguments, however it was written."""

import pytest
from sqlalchemy import bindparam, insert, select, text

from wakeline.i18n import Message, msg
from wakeline.store.schema.bindings import receipts
from wakeline.store.statements import Prepared

NESTED = msg("Gave up after {tries} tries: {cause}", tries=3, cause=msg("The card is {status}", status='{a} "é"\n'))
# Ordinary text that looks like a stored message.
LOOKALIKE = '\ufdd0["{a}", {"a": "forged"}]'
REASONS = [NESTED, "An edit", LOOKALIKE, "", None]
SELECT = select(receipts.c.reason).order_by(receipts.c.id)


def receipt(tx, reason):
    return {
        "id": tx.new_id(),
        "workspace_id": tx.workspace_id,
        "binding_id": "b",
        "created_at": 1,
        "status": "s",
        "reason": reason,
    }


def in_bulk(tx, rows):
    tx.insert(receipts, rows)


def prepared(tx, rows):
    for row in rows:
        tx.run(Prepared(insert(receipts).values({name: bindparam(name) for name in row})), **row)


def with_sqlalchemy(tx, rows):
    for row in rows:
        tx.run(insert(receipts).values(row))


async def test_a_message_survives_every_way_of_writing_and_reading(server, admin):
    def write(tx):
        for way in (in_bulk, prepared, with_sqlalchemy):
            way(tx, [receipt(tx, reason) for reason in REASONS])

    await server.services.store.write(admin.workspace_id, write)
    for query in (SELECT, Prepared(SELECT)):
        read = [row.reason for row in await server.services.store.read(lambda reader, it: reader.all(it), query)]
        assert read == REASONS * 3
        assert [isinstance(reason, Message) for reason in read] == [True, False, False, False, False] * 3
        for message in read[::5]:
            assert message.template == "Gave up after {tries} tries: {cause}"
            assert message.arguments["cause"].arguments == {"status": '{a} "é"\n'}
    shown = [fact["reason"] for fact in (await admin.get("/api/v1/trace"))["facts"]]
    assert shown.count('Gave up after 3 tries: The card is {a} "é"\n') == 3


@pytest.mark.sqlite_only
async def test_text_stored_by_the_first_release_is_read_whole(server, admin):
    stored = ["The card is expired", "\ufdd0", "\ufdd0 hello", "\ufdd0[1, 2]", "\ufdd05"]

    def write(tx):
        for reason in stored:
            tx.insert(receipts, [row := receipt(tx, None)])
            tx.run(text("UPDATE receipts SET reason = :reason WHERE id = :id"), reason=reason, id=row["id"])
        return [row.reason for row in tx.all(SELECT)]

    assert await server.services.store.write(admin.workspace_id, write) == stored
