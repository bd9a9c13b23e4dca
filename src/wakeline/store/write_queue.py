"""Queues writes for the writer. Each batch is shared among workspaces, so a flood in one does not block the others."""

from collections import deque
from itertools import islice

from wakeline.errors import Unavailable
from wakeline.store.writer import PendingWrite

# The most writes in one transaction, which bounds how long the others wait.
_MAX_BATCH = 512
BUSY_BATCH = 16
"""From this batch size on, throughput is favoured over one caller's latency."""


class WaitingWrites:
    def __init__(self, most_per_workspace: int) -> None:
        self._most = most_per_workspace
        self._last_size = 0
        self._queues: dict[str, deque[PendingWrite]] = {}
        self._aside: dict[str, deque[PendingWrite]] = {}

    def add(self, write: PendingWrite) -> None:
        queue = (self._aside if write.workspace_id in self._aside else self._queues).get(write.workspace_id)
        if queue is None:
            queue = self._queues[write.workspace_id] = deque()
        elif len(queue) >= self._most:
            raise Unavailable("Too many requests are waiting for the database (WAKELINE_MAX_WAITING_WRITES)")
        queue.append(write)

    def set_aside(self, workspace_id: str, not_run: list[PendingWrite]) -> None:
        """Puts writes back at the head of their queue, and keeps that queue out of batches until `bring_back`."""
        self._aside[workspace_id] = deque([*not_run, *self._queues.pop(workspace_id, ())])

    def take_aside(self, workspace_id: str) -> list[PendingWrite]:
        queue = self._aside[workspace_id]
        return [queue.popleft() for _ in range(min(len(queue), _MAX_BATCH))]

    def bring_back(self, workspace_id: str) -> None:
        if queue := self._aside.pop(workspace_id):
            self._queues[workspace_id] = queue

    def take_batch(self) -> list[PendingWrite]:
        """Takes the next batch, which is empty if nothing waits. A workspace with writes left over goes to the back."""
        # Under load, one batch is written while the previous one is answered. Equal halves overlap best.
        in_flight = sum(map(len, self._queues.values())) + self._last_size
        most = min(max((in_flight + 1) // 2, BUSY_BATCH), _MAX_BATCH)
        served = list(islice(self._queues, most))
        writes: list[PendingWrite] = []
        for place, workspace_id in enumerate(served):
            queue = self._queues.pop(workspace_id)
            share = (most - len(writes)) // (len(served) - place)
            if len(queue) <= share:
                writes += queue
            else:
                writes += [queue.popleft() for _ in range(share)]
                self._queues[workspace_id] = queue
        self._last_size = len(writes)
        return writes
