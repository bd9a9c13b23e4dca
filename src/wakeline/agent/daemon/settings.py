"""The daemon's settings and their validation."""

import math
from collections.abc import Sequence
from dataclasses import dataclass

from wakeline.errors import BadRequest

DEFAULT_URL = "http://127.0.0.1:8470"


@dataclass(frozen=True, kw_only=True)
class Settings:
    """How a daemon works, whatever its runner."""

    concurrency: int = 4
    cwd: Sequence[str] = ()
    """`NAME=DIR` pairs. The first is the default."""
    worktree: bool = False
    max_turns_per_hour: int | None = None
    """None uses the runner's own limit, and 0 means no limit."""
    pause_s: float = 300
    lease_s: float = 90
    sweep_s: float = 30
    silence_s: float = 75

    def __post_init__(self) -> None:
        for name in ("concurrency", "pause_s", "lease_s", "sweep_s", "silence_s"):
            require_positive(name, getattr(self, name))
        if (self.max_turns_per_hour or 0) < 0:
            raise BadRequest("--max-turns-per-hour must be 0 (no limit) or more")


def require_positive(name: str, value: float) -> None:
    if not 0 < value < math.inf:
        raise BadRequest(f"--{name.replace('_', '-')} must be a number above 0")
