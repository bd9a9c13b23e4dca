"""Looks up and caches the bot's identity, and Slack users' names and trust."""

import time
from dataclasses import dataclass
from typing import Any

from cachetools import LRUCache, TTLCache

from wakeline.adapters.api import Author, CredentialsRefused, Permanent, ProviderError
from wakeline.adapters.slack.client import Client

# Slack wants its acknowledgement within three seconds.
_LOOKUP_TIMEOUT_S = 2
# A member who becomes a guest stays trusted for at most this long.
_FRESH_S = 300
_MAX_REMEMBERED = 10_000
_NOT_FULL_MEMBER = ("deleted", "is_bot", "is_restricted", "is_ultra_restricted", "is_stranger")


@dataclass(frozen=True)
class Identity:
    """The app's bot user, and where it is installed."""

    user_id: str | None
    bot_id: str | None = None
    team_id: str | None = None
    enterprise_id: str | None = None

    def wrote(self, user_id: str | None, bot_id: str | None) -> bool:
        return bool((user_id and user_id == self.user_id) or (bot_id and bot_id == self.bot_id))


class Directory:
    def __init__(self, client: Client) -> None:
        self._client = client
        self._identity: Identity | None = None
        # An expired entry is kept, as the answer while Slack refuses the credentials.
        self._people: LRUCache[str, tuple[float, Author]] = LRUCache(_MAX_REMEMBERED)
        self.recent_handles: TTLCache[str, str] = TTLCache(_MAX_REMEMBERED, _FRESH_S)
        """What `handle` would return without asking Slack, by user id."""

    async def identity(self) -> Identity:
        if self._identity is None:
            answer = await self._client.read("auth.test", timeout_s=_LOOKUP_TIMEOUT_S)
            self._identity = Identity(
                answer.get("user_id"), answer.get("bot_id"), answer.get("team_id"), answer.get("enterprise_id")
            )
        return self._identity

    async def person(self, user_id: str) -> Author:
        """Raises if Slack is temporarily unavailable, so that an outage never makes a member look untrusted."""
        fresh_until, known = self._people.get(user_id, (0.0, Author(id=user_id)))
        if time.monotonic() < fresh_until:
            return known
        try:
            identity = await self.identity()
            answer = await self._client.read("users.info", user=user_id, timeout_s=_LOOKUP_TIMEOUT_S)
            person = _author(user_id, answer.get("user") or {}, identity)
        except CredentialsRefused:
            return known
        except Permanent:
            person = Author(id=user_id)
        self._people[user_id] = (time.monotonic() + _FRESH_S, person)
        self.recent_handles[user_id] = _handle(person)
        return person

    async def handle(self, user_id: str) -> str:
        """The name to write after `@`, or the id when there is no name to be had."""
        try:
            return _handle(await self.person(user_id))
        except ProviderError:
            return user_id


def _handle(person: Author) -> str:
    return "_".join((person.name or person.id).split())


def _author(user_id: str, user: dict[str, Any], identity: Identity) -> Author:
    enterprise_id = (user.get("enterprise_user") or {}).get("enterprise_id")
    in_team = identity.team_id is not None and user.get("team_id") == identity.team_id
    in_enterprise = bool(enterprise_id) and enterprise_id == identity.enterprise_id
    return Author(
        id=user_id,
        name=(user.get("profile") or {}).get("display_name") or user.get("real_name") or user.get("name"),
        bot=bool(user.get("is_bot")),
        timezone=None if user.get("is_bot") else user.get("tz"),
        trusted=(in_team or in_enterprise) and not any(user.get(flag) for flag in _NOT_FULL_MEMBER),
    )
