"""Asks GitHub to redeliver failed webhook deliveries, which it never does by itself."""

import logging
import time
from collections import defaultdict
from contextlib import aclosing
from urllib.parse import quote

from wakeline.adapters.api import Context, Permanent, shaped
from wakeline.adapters.github.client import Client
from wakeline.adapters.github.payloads import Delivery, Payload

_HOOKS_KEY = "hooks"
_CHECKED_KEY = "deliveries_checked_at"
_APP_HOOK = "/app/hook"
_KEPT_BY_GITHUB_S = 3 * 86_400
# Each run re-reads this much of the delivery log, which lags, and in which earlier attempts are counted.
_OVERLAP_S = 3600
_MAX_ATTEMPTS = 5

log = logging.getLogger(__name__)


class Redelivery:
    def __init__(self, client: Client, context: Context, *, is_app: bool) -> None:
        self._client = client
        self._context = context
        self._is_app = is_app
        self._noted: set[str] = set()

    async def note_hook(self, headers: dict[str, str], payload: Payload) -> None:
        """Stores which webhook sent this delivery, since a token does not reveal which webhooks point here."""
        hook_id, target = headers.get("x-github-hook-id", ""), headers.get("x-github-hook-installation-target-type")
        if target == "repository" and payload.repository:
            owner = f"/repos/{quote(payload.repository.full_name, errors='replace')}"
        elif target == "organization" and payload.organization:
            owner = f"/orgs/{quote(payload.organization.login, errors='replace')}"
        else:
            return
        hook = f"{owner}/hooks/{hook_id}"
        if hook_id.isdecimal() and hook not in self._noted:
            hooks = await self._context.load(_HOOKS_KEY) or []
            if hook in hooks:
                # The hook is cached only after it is read back, since concurrent deliveries can overwrite each other's
                # save.
                self._noted.add(hook)
            else:
                await self._context.save(_HOOKS_KEY, [*hooks, hook])

    async def run(self) -> None:
        now = time.time()
        checked_at = await self._context.load(_CHECKED_KEY) or now
        since = max(checked_at - _OVERLAP_S, now - _KEPT_BY_GITHUB_S)
        for hook in [*([_APP_HOOK] if self._is_app else []), *(await self._context.load(_HOOKS_KEY) or [])]:
            try:
                failed = await self._failed(hook, since)
            except Permanent as error:
                log.info("Cannot read the deliveries of %s, so failed ones stay failed: %s", hook, error)
                continue
            for delivery in failed:
                try:
                    await self._client.write("POST", f"{hook}/deliveries/{delivery.id}/attempts")
                except Permanent as error:
                    log.warning("GitHub will not redeliver %s: %s", delivery.guid, error)
        await self._context.save(_CHECKED_KEY, now)

    async def _failed(self, hook: str, since: float) -> list[Delivery]:
        """The failed deliveries that have attempts left, oldest first."""
        attempts: dict[str, list[Delivery]] = defaultdict(list)
        async with aclosing(self._client.pages(f"{hook}/deliveries")) as pages:
            async for page in pages:
                recent = [item for item in shaped(page, list[Delivery]) if item.delivered_at.timestamp() >= since]
                for delivery in recent:
                    attempts[delivery.guid].append(delivery)
                if len(recent) < len(page):
                    break
        failed = [
            tries[-1]
            for tries in attempts.values()
            if len(tries) < _MAX_ATTEMPTS and not any(200 <= (item.status_code or 0) < 300 for item in tries)
        ]
        return sorted(failed, key=lambda delivery: (delivery.delivered_at, delivery.id))
