"""Who is a full member of the organisation. An activity names only the conversation's tenant, so Teams is asked."""

import time

from msgspec import Struct

from wakeline.adapters.api import Permanent
from wakeline.adapters.teams.client import LOOKUP_TIMEOUT_S, Connector, answer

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
        self._verdicts: dict[str, tuple[bool, float]] = {}

    async def is_member(self, service_url: str | None, conversation_id: str, user_id: str) -> bool:
        """Raises if Teams cannot say just now."""
        verdict, expires_at = self._verdicts.get(user_id, (False, float("-inf")))
        if time.monotonic() < expires_at:
            return verdict
        try:
            url = self._connector.conversation_url(service_url, conversation_id, "members", user_id)
            member = answer(await self._connector.request("GET", url, timeout_s=LOOKUP_TIMEOUT_S), Member)
        except Permanent:
            # Not remembered: it is about this conversation, not about the person.
            return False
        verdict = (
            (member.tenant_id or "").lower() == self._tenant_id
            and (member.user_role or "user").lower() == "user"
            and "#ext#" not in (member.user_principal_name or "").lower()
        )
        if len(self._verdicts) >= _MAX_REMEMBERED:
            self._verdicts.clear()
        self._verdicts[user_id] = (verdict, time.monotonic() + _REMEMBER_S)
        return verdict
