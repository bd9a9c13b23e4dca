"""Looks up whether a sender is a full member of the organisation, which an activity does not say."""

from cachetools import TTLCache
from msgspec import Struct

from wakeline.adapters.api import Permanent
from wakeline.adapters.teams.client import LOOKUP_TIMEOUT_S, Connector, parse_response

_REMEMBER_S = 600
_MAX_REMEMBERED = 10_000


class Member(Struct, rename="camel"):
    tenant_id: str | None = None
    user_role: str | None = None
    user_principal_name: str | None = None


class Directory:
    def __init__(self, connector: Connector, tenant_id: str) -> None:
        self._connector = connector
        self._tenant_id = tenant_id
        self._memberships: TTLCache[str, bool] = TTLCache(_MAX_REMEMBERED, _REMEMBER_S)

    async def is_member(self, service_url: str | None, conversation_id: str, user_id: str) -> bool:
        """Raises if Teams is temporarily unavailable."""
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
