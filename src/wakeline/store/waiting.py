"""Writes that wait for the writer. Workspaces share each batch, so a flood in one holds up no other."""

from collections import deque
from itertools import islice

from wakeline.errors import Unavailable
from wakeline.store.writer import Job

# Bounds how long one transaction keeps the others waiting.
_MAX_BATCH = 512
BUSY_BATCH = 16
"""From this size on, throughput matters more than one caller's wait."""


class WaitingJobs:
    def __init__(self, most_per_workspace: int) -> None:
        self._most = most_per_workspace
        self._last_size = 0
        self._queues: dict[str, deque[Job]] = {}

    def add(self, job: Job) -> None:
        queue = self._queues.get(job.workspace_id)
        if queue is None:
            queue = self._queues[job.workspace_id] = deque()
        elif len(queue) >= self._most:
            raise Unavailable("Too many requests are waiting for the database (WAKELINE_MAX_WAITING_WRITES)")
        queue.append(job)

    def take_batch(self) -> list[Job]:
        """Empty if nothing waits. A workspace that has more to write goes to the back."""
        # Busy clients split into two groups, one writing while the other is answered. They overlap best if equal.
        in_flight = sum(map(len, self._queues.values())) + self._last_size
        most = min(max((in_flight + 1) // 2, BUSY_BATCH), _MAX_BATCH)
        served = list(islice(self._queues, most))
        jobs: list[Job] = []
        for place, workspace_id in enumerate(served):
            queue = self._queues.pop(workspace_id)
            share = (most - len(jobs)) // (len(served) - place)
            if len(queue) <= share:
                jobs += queue
            else:
                jobs += [queue.popleft() for _ in range(share)]
                self._queues[workspace_id] = queue
        self._last_size = len(jobs)
        return jobs
