"""Exponential backoff: how long to wait before trying again."""

import random

# Every caller has reached its longest wait by this many steps, and a larger power could overflow a float.
_MAX_STEPS = 30


def backoff(failures: int, *, first: float, longest: float, factor: int = 2, jitter: float = 0.5) -> float:
    """The wait after `failures` failures in a row, in the unit of `first` and `longest`.

    A random share of up to `jitter` is taken off, so that callers that failed together do not retry together.
    """
    if failures < 1:
        return 0
    wait: float = min(first * factor ** min(failures - 1, _MAX_STEPS), longest)
    return wait * random.uniform(1 - jitter, 1)
