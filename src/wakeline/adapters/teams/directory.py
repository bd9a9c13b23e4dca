"""Looks up what an activity does not say: whether its sender is a full member, and its team's id in Graph."""

from cachetools import TTLCache
from msgspec import Struct

from wakeline.adapters.api import Permanent
from wakeline.adapters.teams.client import LOOKUP_TIMEOUT_S, Connector, Id, parse_response

_REMEMBER_S = 600
_MAX_REMEMBERED = 10_000


class Member(Struct, rename="camel"):
    tenant_id: str | None = None
    user_role: str | None = None
    user_principal_name: str | None = None


class Team(Struct, rename="camel"):
    aad_group_id: Id


class Directory:
    def __init__(self, connector: Connector, tenant_id: str) -> None:
        self._connector = connector
        self._tenant_id = tenant_id
        self._memberships: TTLCache[str, bool] = TTLCache(_MAX_REMEMBERED, _REMEMBER_S)

    async def group_id(self, service_url: str | None, team_id: str) -> str:
        url = self._connector.url(service_url, "teams", team_id)
        return parse_response(await self._connector.request("GET", url, timeout_s=LOOKUP_TIMEOUT_S), Team).aad_group_id

    async def is_member(self, service_url: str | None, conversation_id: str, user_id: str) -> bool:
        """Raises if Teams is unavailable or refuses the bot's credentials."""
        if (is_member := self._memberships.get(user_id)) is not None:
            return is_member
        try:
            url = self._connector.conversation_url(service_url, conversation_id, "members", user_id)
            member = parse_response(await self._connector.request("GET", url, timeout_s=LOOKUP_TIMEOUT_S), Member)
        except Permanent:
            # This refusal concerns the conversation rather than the person, so it is not cached.
            return False
        is_member = (
            (member.tenant_id or "").lower() == self._tenant_id
            and (member.user_role or "user").lower() == "user"
            and "#ext#" not in (member.user_principal_name or "").lower()
        )
        self._memberships[user_id] = is_member
        return is_member
