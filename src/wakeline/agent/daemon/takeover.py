"""Reports daemons that have died on this machine, so that their sessions need not wait for a lease to run out."""

import asyncio
import contextlib

from wakeline.agent.client import Client, GatewayError
from wakeline.agent.daemon import protocol
from wakeline.agent.daemon.run_lock import RunLock
from wakeline.common.logs import log
from wakeline.wire.daemon import DeadConnection

_POLL_INTERVAL_S = 0.25


async def report_dead_peers(client: Client, lock: RunLock) -> None:
    """Polls until cancelled, since a dead daemon's processes take a moment to end and a peer can die at any time."""
    while True:
        for path in lock.dead_peers():
            try:
                await protocol.report_death(client, DeadConnection(connection_uuid=path.name))
            except GatewayError as error:
                if error.status == 401:
                    raise
                log.warning("could not report a dead daemon; its turns wait for their leases", error=error.message)
                return
            with contextlib.suppress(OSError):
                path.unlink()
        await asyncio.sleep(_POLL_INTERVAL_S)
