"""Keeps Graph's subscriptions in step with the config."""

import asyncio
import hmac
from datetime import UTC, datetime, timedelta

from msgspec import Struct, field

from wakeline.adapters.api import Context, Pager, Permanent, is_provider_url
from wakeline.adapters.teams.client import Graph, Id, parse_response, path
from wakeline.adapters.teams.config import TeamsConfig

# Graph allows three days. Two days outlast a weekend's downtime and leave room for clock skew.
_LIFETIME = timedelta(days=2)
_RENEW_EVERY_S = 1800
_STATE_KEY = "graph_subscriptions"


class Subscription(Struct, rename="camel"):
    id: Id
    resource: str
    notification_url: str | None = None


class Page(Struct):
    value: list[Subscription]
    next_url: str | None = field(name="@odata.nextLink", default=None)


class Subscriptions:
    def __init__(self, config: TeamsConfig, context: Context, graph: Graph) -> None:
        self._config = config
        self._context = context
        self._graph = graph
        self._url = f"{config.graph_url}/subscriptions"
        self._lock = asyncio.Lock()

    async def reconcile(self) -> float | None:
        """Creates, renews and deletes as needed, and returns the seconds until that is due again."""
        async with self._lock:
            wanted = {resource.strip("/") for resource in self._config.graph_resources}
            before = await self._context.load(_STATE_KEY)
            if not wanted and not before:
                return None
            door_url = self._context.webhook_url("graph")
            current = {"url": door_url, "seal": self._client_state_digest()}
            kept: dict[str, str] = {}
            for subscription in await self._existing({door_url, (before or current)["url"]}):
                resource = subscription.resource.strip("/")
                if before == current and resource in wanted and resource not in kept:
                    kept[resource] = subscription.id
                else:
                    await self._graph.request("DELETE", self._url + path(subscription.id))
            await self._context.save(_STATE_KEY, current if wanted else None)

            refusals = []
            for resource in sorted(wanted):
                try:
                    await self._subscribe(resource, kept.get(resource), door_url)
                except Permanent as error:
                    refusals.append(f"/{resource}: {error}")
            if refusals:
                raise Permanent("Graph refused a subscription to " + "; ".join(refusals))
            return _RENEW_EVERY_S if wanted else None

    @property
    def client_state(self) -> str:
        return self._config.client_state.get_secret_value() if self._config.client_state else ""

    def _client_state_digest(self) -> str:
        """Stored to detect a change of `client_state`, which Graph neither returns nor allows to be updated."""
        key = self._config.app_secret.get_secret_value().encode()
        return hmac.new(key, self.client_state.encode(), "sha256").hexdigest()[:16]

    async def _existing(self, door_urls: set[str]) -> list[Subscription]:
        found: list[Subscription] = []
        url: str | None = self._url
        pager = Pager()
        while url and is_provider_url(url, domains=(), api_url=self._url):
            page = parse_response(await self._graph.request("GET", url), Page)
            found += [subscription for subscription in page.value if subscription.notification_url in door_urls]
            url = page.next_url if await pager.goes_on(page.next_url, empty=not page.value) else None
        return found

    async def _subscribe(self, resource: str, subscription_id: str | None, door_url: str) -> None:
        expiry = {"expirationDateTime": (datetime.now(UTC) + _LIFETIME).isoformat()}
        if subscription_id:
            await self._graph.request("PATCH", self._url + path(subscription_id), json=expiry)
            return
        subscription = {
            "resource": f"/{resource}",
            "changeType": "created,updated,deleted",
            "notificationUrl": door_url,
            "lifecycleNotificationUrl": door_url,
            "clientState": self.client_state,
        }
        await self._graph.request("POST", self._url, json=subscription | expiry)
