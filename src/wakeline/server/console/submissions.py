"""Carries a form out once, however often it is sent. A repeat gets the first answer, also after a restart."""

import hashlib
from collections.abc import Awaitable, Callable, Mapping, Sequence
from typing import Any

from sqlalchemy import select

from wakeline.errors import Conflict
from wakeline.server.console.results import Redirect, Result, Saved, Secret
from wakeline.store.schema.submissions import submissions
from wakeline.store.store import Store
from wakeline.store.transaction import Reader, Tx
from wakeline.wire import json


def submission_id(
    key: str, user_id: str, target: str, fields: Mapping[str, str], files: Sequence[tuple[str, bytes]]
) -> str:
    """A form that was changed before it was sent again is a new submission.

    The browser's random key is not stored, so the id gives no way to guess a password among the fields.
    """
    described = [key, user_id, target, sorted(fields.items()), [(name, len(content)) for name, content in files]]
    return hashlib.sha256(json.encode(described)).hexdigest()[:32]


def write_once(tx: Tx, submission: str | None, operation: Callable[[Tx], Result]) -> Result:
    if submission is None:
        return operation(tx)
    if earlier := _find(tx, submission):
        return _replay(earlier)
    result = operation(tx)
    _remember(tx, submission, result)
    return result


async def run_once(
    store: Store, workspace_id: str, submission: str | None, action: Callable[[], Awaitable[Result]]
) -> Result:
    """For an action with transactions of its own. A crash before it is remembered lets it run again."""
    if submission is None:
        return await action()
    if earlier := await store.read(_find, submission):
        return _replay(earlier)
    result = await action()
    await store.write(workspace_id, _remember, submission, result)
    return result


def _find(reader: Reader, submission: str) -> Any:
    return reader.scalar(select(submissions.c.answer).where(submissions.c.id == submission))


def _remember(tx: Tx, submission: str, result: Result) -> None:
    match result:
        case Redirect(url):
            answer = {"kind": "redirect", "url": url}
        case Secret():
            answer = {"kind": "secret"}
        case Saved():
            answer = {"kind": "saved"}
        case None:
            answer = {"kind": "done"}
        case _:
            # A view, such as a test's result, is worked out afresh each time.
            return
    row = {"id": submission, "workspace_id": tx.workspace_id, "created_at": tx.now, "answer": answer}
    tx.insert_new(submissions, [row])


def _replay(answer: Mapping[str, str]) -> Result:
    match answer["kind"]:
        case "redirect":
            return Redirect(answer["url"])
        case "secret":
            raise Conflict(
                "This was already done, but its key or link cannot be shown again. Reload the page, and make a new "
                "one if you did not get it."
            )
        case "saved":
            return Saved()
    return None
