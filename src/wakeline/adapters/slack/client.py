"""Calls Slack's Web API and classifies its errors."""

import json
from collections.abc import AsyncIterator
from typing import Any

from pydantic import SecretStr

from wakeline.adapters.api import (
    AnswerTooLarge,
    BadRequest,
    Context,
    CredentialsRefused,
    Pager,
    Permanent,
    Response,
    Retryable,
    UnknownOutcome,
    call,
    safe_to_repeat,
    shaped,
)
from wakeline.adapters.slack.payloads import Message

_BAD_CREDENTIALS = {
    "account_inactive",
    "invalid_auth",
    "not_allowed_token_type",
    "not_authed",
    "token_expired",
    "token_revoked",
}
_RETRYABLE = {"org_login_required", "rate_limited", "ratelimited", "service_unavailable", "team_added_to_org"}
_UNKNOWN_OUTCOME = {"fatal_error", "internal_error", "request_timeout"}
_HINTS = {
    "channel_not_found": "use the channel's id, and invite the app if the channel is private",
    "not_in_channel": "invite the app to the channel",
    "missing_scope": "add the scope and reinstall the app",
}
_PAGE_SIZE = 200
_SMALL_PAGE_SIZE = 15


class Refused(Permanent):
    """Slack said `ok: false`, for the reason in `code`."""

    def __init__(self, message: str, code: str) -> None:
        super().__init__(message)
        self.code = code


class Client:
    def __init__(self, context: Context, api_url: str, token: SecretStr) -> None:
        self.context = context
        self.api_url = api_url.rstrip("/")
        self.headers = {"Authorization": f"Bearer {token.get_secret_value()}"}

    async def request(self, method: str, *, timeout_s: float = 30, **arguments: Any) -> Response:
        """Sends the arguments as a form, which every Slack method accepts. Read methods do not accept JSON."""
        form = {
            name: value if isinstance(value, str) else json.dumps(value)
            for name, value in arguments.items()
            if value is not None
        }
        url = f"{self.api_url}/{method}"
        return await call(self.context.http, "POST", url, data=form, headers=self.headers, timeout_s=timeout_s)

    async def write(self, method: str, **arguments: Any) -> dict[str, Any]:
        return parse_response(method, await self.request(method, **arguments))

    async def read(self, method: str, **arguments: Any) -> dict[str, Any]:
        with safe_to_repeat():
            return await self.write(method, **arguments)

    async def page(self, method: str, cursor: str | None, **arguments: Any) -> tuple[dict[str, Any], str | None]:
        """One page and the cursor of the next."""
        with safe_to_repeat():
            try:
                answer = await self.write(method, limit=_PAGE_SIZE, cursor=cursor, **arguments)
            except AnswerTooLarge:
                answer = await self.write(method, limit=_SMALL_PAGE_SIZE, cursor=cursor, **arguments)
        return answer, (answer.get("response_metadata") or {}).get("next_cursor") or None

    async def history(self, channel: str, thread: str | None, oldest: float) -> AsyncIterator[Message]:
        """The messages of a thread, or of a channel's top level."""
        method = "conversations.replies" if thread else "conversations.history"
        cursor, pager = None, Pager()
        while True:
            answer, cursor = await self.page(
                method, cursor, channel=channel, ts=thread, oldest=f"{oldest:.6f}", include_all_metadata=True
            )
            for message in messages_of(answer):
                yield message
            if not await pager.goes_on(cursor, empty=not answer.get("messages")):
                return


def messages_of(answer: dict[str, Any]) -> list[Message]:
    """A page's messages, without those of a shape that Wakeline does not know."""
    found = []
    for item in answer.get("messages") or []:
        try:
            found.append(shaped(item, Message))
        except BadRequest:
            continue
    return found


def parse_response(method: str, response: Response) -> dict[str, Any]:
    if not response.ok:
        raise response.failure(f"from Slack's {method}")
    answer = response.json()
    if not isinstance(answer, dict) or "ok" not in answer:
        raise UnknownOutcome(f"Slack's answer to {method} cannot be read")
    if answer["ok"]:
        return answer
    code = str(answer.get("error"))
    message = f"Slack refused {method}: {code}"
    if code in _BAD_CREDENTIALS:
        raise CredentialsRefused(message)
    if code in _RETRYABLE:
        raise Retryable(message, after_s=response.retry_after_s)
    if code in _UNKNOWN_OUTCOME:
        raise UnknownOutcome(message)
    details = "; ".join(str(detail) for detail in (answer.get("needed"), _HINTS.get(code)) if detail)
    raise Refused(f"{message} ({details})" if details else message, code)
