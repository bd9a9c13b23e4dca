"""Polls the gateway for pending turns, so that a missed notification only delays a turn."""

import asyncio
import contextlib
import time
from collections.abc import Callable
from functools import partial

from wakeline.agent.client import Client, GatewayError
from wakeline.agent.daemon import protocol
from wakeline.agent.daemon.offers import MAX_WAITING, Offer, Offers
from wakeline.common.logs import log
from wakeline.wire.daemon import PENDING_TURNS_PAGE, PendingTurn


class Sweeper:
    def __init__(
        self, client: Client, offers: Offers, every_s: float, on_offers: Callable[[], None], *, with_workplaces: bool
    ) -> None:
        self._pending_turns = partial(protocol.pending_turns, client, with_workplaces=with_workplaces)
        self._offers = offers
        self._every_s = every_s
        self._on_offers = on_offers
        self._connection_uuid: str | None = None
        self._due = 0.0
        self._turns_to_read: dict[str, None] = {}
        self._wake = asyncio.Event()

    def resume(self, connection_uuid: str) -> None:
        self._connection_uuid = connection_uuid
        self.sweep_now()

    def suspend(self) -> None:
        self._connection_uuid = None

    def sweep_now(self) -> None:
        self._due = 0
        self._wake.set()

    def read(self, turn_uuid: str) -> None:
        """Queues a lookup of a turn whose notification lacked the details needed to claim it."""
        if len(self._turns_to_read) < MAX_WAITING:
            self._turns_to_read[turn_uuid] = None
        else:
            self._due = 0
        self._wake.set()

    async def run(self) -> None:
        while True:
            self._wake.clear()
            try:
                await self._catch_up()
            except GatewayError as error:
                if error.status == 401:
                    raise
                log.warning("could not read pending turns", error=error.message)
                self._due = time.monotonic() + min(self._every_s, 2)
            with contextlib.suppress(TimeoutError):
                async with asyncio.timeout(self._due - time.monotonic() if self._connection_uuid else None):
                    await self._wake.wait()

    async def _catch_up(self) -> None:
        while connection_uuid := self._connection_uuid:
            if self._turns_to_read:
                turn_uuid = next(iter(self._turns_to_read))
                del self._turns_to_read[turn_uuid]
                for turn in await self._pending_turns(connection_uuid, turn_uuid):
                    if turn.turn_uuid == turn_uuid:
                        self._offers.add(Offer.of(turn))
            elif time.monotonic() >= self._due:
                self._due = time.monotonic() + self._every_s
                self._offer_page(await self._pending_turns(connection_uuid))
            else:
                return
            self._on_offers()

    def _offer_page(self, turns: list[PendingTurn]) -> None:
        for turn in turns:
            if turn.wake_context is None and turn.operation_payload is None:
                log.warning("automatic historical replay blocked", turn=turn.turn_uuid)
            else:
                self._offers.add(Offer.of(turn))
        if len(turns) >= PENDING_TURNS_PAGE:
            self._offers.expect_more()
