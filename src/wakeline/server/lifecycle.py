"""Starts the server's parts in order, serves, and shuts down gracefully."""

import asyncio
import gc
from collections.abc import AsyncIterator
from contextlib import AsyncExitStack, asynccontextmanager
from typing import Any

from msgspec import Struct
from uvicorn.middleware.proxy_headers import ProxyHeadersMiddleware

from wakeline.common.data_folder import DataFolder, LocalAccess
from wakeline.common.settings import Settings
from wakeline.pipeline.drafts.cleanup import DraftCleanup
from wakeline.pipeline.providers.adapter_registry import AdapterRegistry
from wakeline.pipeline.providers.connection_leases import ConnectionLeases
from wakeline.pipeline.providers.deferred import DeferredEvents
from wakeline.pipeline.providers.delivery import Delivery
from wakeline.pipeline.providers.pull_request_reader import PullRequestReader
from wakeline.server import registry
from wakeline.server.api.app import Application
from wakeline.server.api.health import metrics_route
from wakeline.server.api.services import Services
from wakeline.server.database import open_store, server_lock
from wakeline.server.http import HttpServer, listen, local_url
from wakeline.server.mcp import serve_mcp
from wakeline.server.ops.commit_observer import CommitObserver
from wakeline.server.ops.retention import Retention
from wakeline.server.ops.secret_key import open_vault
from wakeline.store.jobs import Job, Supervisor
from wakeline.workspace.events.bus import open_bus
from wakeline.workspace.events.hub import Hub
from wakeline.workspace.identity.authenticator import Authenticator


class RunningServer(Struct, frozen=True):
    services: Services
    url: str
    """The URL at which this machine reaches the server."""


@asynccontextmanager
async def run_server(settings: Settings) -> AsyncIterator[RunningServer]:
    """Serves while the block runs. Leaving it ends the streams, then lets requests and sends finish."""
    async with AsyncExitStack() as stack:
        stack.enter_context(server_lock(settings))
        listener = stack.enter_context(listen(settings.host, settings.port))
        store = await stack.enter_async_context(open_store(settings))
        vault = await open_vault(store)
        observer = CommitObserver(store)
        bus = await stack.enter_async_context(open_bus(store, vault))

        url = local_url(listener)
        public_url = (settings.public_url or url).rstrip("/")
        adapters = AdapterRegistry(store, vault, public_url)
        stack.push_async_callback(adapters.close)
        services = Services(settings, store, vault, Authenticator(store, vault), Hub(store), adapters, public_url)

        draft_cleanup = DraftCleanup(adapters, services.drafts.pacer)
        stack.push_async_callback(draft_cleanup.close)
        stack.push_async_callback(services.drafts.close)
        delivery, connection_leases = Delivery(adapters, services.drafts), ConnectionLeases(adapters)
        stack.push_async_callback(delivery.drain)
        stack.push_async_callback(connection_leases.close)
        deferred_events = DeferredEvents(adapters)
        stack.push_async_callback(deferred_events.close)
        pull_request_reader = PullRequestReader(adapters)
        stack.push_async_callback(pull_request_reader.close)
        retention = Retention(store)
        jobs: list[Job] = [delivery, services.drafts, draft_cleanup, connection_leases, deferred_events, retention]
        supervisor = Supervisor(store, [*jobs, pull_request_reader, *registry.background_jobs(services)])
        supervisor.start()
        stack.push_async_callback(supervisor.stop)

        mcp_routes = await stack.enter_async_context(serve_mcp(services))
        metrics = metrics_route(observer, retention, bus)
        app: Any = Application(services, [*registry.DIRECT_ROUTES, *mcp_routes, metrics], registry.load_framework)
        if settings.trusted_proxies:
            app = ProxyHeadersMiddleware(app, [str(network) for network in settings.trusted_proxies])
        http = HttpServer(app)
        serving = asyncio.create_task(http.serve([listener]))
        stack.push_async_callback(_drain, services, http, serving)

        folder, access = DataFolder(settings.data), LocalAccess(url, services.authenticator.local_token)
        folder.write_local_access(access)
        stack.callback(folder.remove_local_access, access)
        # What start-up made lives as long as the process, so the collector need not keep looking at it.
        gc.freeze()
        yield RunningServer(services, url)


async def _drain(services: Services, http: HttpServer, serving: asyncio.Task[None]) -> None:
    services.draining = True
    # A load balancer needs time to see `/readyz` fail.
    await asyncio.sleep(services.settings.drain_delay_s)
    services.hub.close()
    http.should_exit = True
    await serving
