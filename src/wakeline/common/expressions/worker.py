"""The process that evaluates costly expressions. The CEL library cannot be interrupted, so the kernel ends it.

It reads a pickled list of jobs, and writes one pickled result for each job that it does, then `END_OF_BATCH`.
"""

import pickle
import resource
import select
import signal
import sys
import time
from contextlib import suppress
from typing import Any

from wakeline.common.expressions.program import Encoded, EvaluationError, OverBudget, Value, execute

CPU_BUDGET_S = 1
MEMORY_BUDGET_MIB = 512
TIME_SLICE_S = 0.05
"""After this much CPU time, the remaining jobs go back to their lane so that other lanes can run."""
END_OF_BATCH = ...

OUT_OF_TIME = f"it needed more than {CPU_BUDGET_S} s of processor time"
OUT_OF_MEMORY = f"it needed more than {MEMORY_BUDGET_MIB} MiB of memory"

_MAX_RESULT_LENGTH = 32 << 20
_IDLE_S = 60


def main() -> None:
    # Loading the library must not count against the first job.
    execute("true", {})
    resource.setrlimit(resource.RLIMIT_CORE, (0, 0))
    # macOS refuses this limit, and so does a hard limit that is already lower.
    with suppress(ValueError):
        resource.setrlimit(resource.RLIMIT_DATA, (MEMORY_BUDGET_MIB << 20, MEMORY_BUDGET_MIB << 20))
    requests = sys.stdin.buffer
    with suppress(EOFError, BrokenPipeError):
        while select.select([requests], [], [], _IDLE_S)[0]:
            _run_batch(pickle.load(requests))


def _run_batch(jobs: list[tuple[str, bytes]]) -> None:
    ends_at = time.process_time() + TIME_SLICE_S
    for source, inputs in jobs:
        _answer((_evaluate(source, inputs), time.process_time() > ends_at))
        if time.process_time() > ends_at:
            break
    _answer(END_OF_BATCH)


def _evaluate(source: str, inputs: bytes) -> Value | EvaluationError:
    # The timer's signal has no handler, so it ends the process even inside native code.
    signal.setitimer(signal.ITIMER_PROF, CPU_BUDGET_S)
    try:
        value = execute(source, pickle.loads(inputs))
    except EvaluationError as error:
        return error
    except MemoryError:
        return OverBudget(OUT_OF_MEMORY)
    finally:
        signal.setitimer(signal.ITIMER_PROF, 0)
    text = value.json if isinstance(value, Encoded) else value
    if isinstance(text, str) and len(text) > _MAX_RESULT_LENGTH:
        return OverBudget(f"its result has more than {_MAX_RESULT_LENGTH:,} characters")
    return value


def _answer(message: Any) -> None:
    pickle.dump(message, sys.stdout.buffer)
    sys.stdout.buffer.flush()


if __name__ == "__main__":
    main()
