"""Queues costly CEL evaluations and shares a few worker processes fairly among bindings. Workers start on demand."""

import asyncio
import atexit
import pickle
import signal
import subprocess
import sys
import threading
from collections import deque
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import suppress
from typing import Any, NamedTuple

from wakeline.common.expressions import worker
from wakeline.common.expressions.program import OverBudget, Program, Value, execute
from wakeline.errors import Unavailable
from wakeline.i18n import msg

_BATCH_BYTES = 256 << 10
_MAX_WAITING_BYTES = 128 << 20

# Lanes that have been slow share one thread, so they leave the other workers and the other cores free.
_QUICK_LANES = ThreadPoolExecutor(4, "cel")
_SLOW_LANES = ThreadPoolExecutor(1, "slow-cel")
_idle_workers: list["subprocess.Popen[bytes]"] = []


class _Evaluation(NamedTuple):
    source: str
    inputs: bytes
    result: "Future[Value]"


class Lane:
    """One binding's queue of costly evaluations. A lane uses one worker at a time, and lanes alternate."""

    def __init__(self) -> None:
        self._jobs: deque[_Evaluation] = deque()
        self._lock = threading.Lock()
        self._waiting_bytes = 0
        self._scheduled = False
        self._slow = False

    async def run(self, program: Program, inputs: dict[str, Any]) -> Value:
        """Raises `EvaluationError`, of which `OverBudget` is a kind."""
        picked = program.pick(inputs)
        if program.is_cheap(picked):
            return execute(program.source, picked)
        if self._waiting_bytes > _MAX_WAITING_BYTES:
            raise Unavailable("Too many events are waiting for this binding's CEL expression; send this again later")
        job = _Evaluation(program.source, pickle.dumps(picked), Future())
        with self._lock:
            self._jobs.append(job)
            if not self._scheduled:
                self._schedule()
        self._waiting_bytes += len(job.inputs)
        try:
            return await asyncio.wrap_future(job.result)
        finally:
            self._waiting_bytes -= len(job.inputs)

    def _schedule(self) -> None:
        self._scheduled = bool(self._jobs)
        if self._scheduled:
            (_SLOW_LANES if self._slow else _QUICK_LANES).submit(self._run_batch)

    def _run_batch(self) -> None:
        batch = self._next_batch()
        try:
            if batch:
                self._slow = _run_in_worker(batch)
        except Exception as error:
            for job in batch:
                cause = msg("A CEL expression cannot be evaluated just now: {error}", error=error)
                job.result.set_exception(Unavailable(cause))
            batch.clear()
        with self._lock:
            self._jobs.extendleft(reversed(batch))
            self._schedule()

    def _next_batch(self) -> deque[_Evaluation]:
        batch: deque[_Evaluation] = deque()
        size = 0
        while self._jobs and size < _BATCH_BYTES:
            job = self._jobs.popleft()
            if job.result.running() or job.result.set_running_or_notify_cancel():
                batch.append(job)
                size += len(job.inputs) + len(job.source)
        return batch


def _run_in_worker(batch: deque[_Evaluation]) -> bool:
    """Runs jobs in a worker, removing them from `batch`. Returns whether they used up the time slice."""
    process, used_up = _take_worker(), False
    assert process.stdin is not None
    assert process.stdout is not None
    try:
        pickle.dump([(job.source, job.inputs) for job in batch], process.stdin)
        process.stdin.flush()
        while (answer := pickle.load(process.stdout)) is not worker.END_OF_BATCH:
            value, used_up = answer
            result = batch.popleft().result
            if isinstance(value, Exception):
                result.set_exception(value)
            else:
                result.set_result(value)
    except (EOFError, BrokenPipeError, pickle.UnpicklingError):
        status = _close(process)
        # A worker that exited because it was idle has started no job, so its jobs go to another worker.
        if status == 0 or not batch:
            return used_up
        if status not in _CAUSES:
            raise ChildProcessError(f"its worker ended with status {status}") from None
        batch.popleft().result.set_exception(OverBudget(_CAUSES[status]))
        return True
    _idle_workers.append(process)
    return used_up


# The library aborts when it cannot allocate, and faults when its stack is used up.
_CAUSES = {
    -signal.SIGPROF: worker.OUT_OF_TIME,
    -signal.SIGABRT: worker.OUT_OF_MEMORY,
    -signal.SIGSEGV: "it is nested too deeply",
}


def _take_worker() -> "subprocess.Popen[bytes]":
    """The most recently used worker, so that spare ones stay idle and exit. Starts one if none is free."""
    with suppress(IndexError):
        while (process := _idle_workers.pop()).poll() is not None:
            _close(process)
        return process
    command = [sys.executable, "-P", "-m", worker.__name__]
    # A session of its own keeps Ctrl-C from ending it while the server finishes its requests.
    return subprocess.Popen(
        command, stdin=subprocess.PIPE, stdout=subprocess.PIPE, stderr=subprocess.DEVNULL, start_new_session=True
    )


def _close(process: "subprocess.Popen[bytes]") -> int:
    # Leaving the block closes the pipes, which ends the worker, and waits for it.
    with suppress(BrokenPipeError), process:
        pass
    return process.wait()


@atexit.register
def _close_idle_workers() -> None:
    while _idle_workers:
        _close(_idle_workers.pop())
