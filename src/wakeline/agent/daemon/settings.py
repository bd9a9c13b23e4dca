"""The daemon's settings and their validation."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, field

from wakeline.errors import BadRequest

DEFAULT_URL = "http://127.0.0.1:8470"
SHUTDOWN_GRACE_S = 10
"""How long a stopping daemon waits for runners to end and for the gateway to take their results."""


@dataclass(frozen=True, kw_only=True)
class Settings:
    """How a daemon works, whatever its runner."""

    concurrency: int = 4
    cwd: Sequence[str] = ()
    """`NAME=DIR` pairs. The first is the default."""
    worktree: bool | None = None
    """Whether every session gets a git worktree, or none. By default a coding runner's threads and tasks do."""
    setup: str | None = field(default=None, repr=False)
    """A shell command that prepares each new worktree."""
    clone_into: str | None = None
    """The folder for clones of the repositories that `cwd` lacks."""
    check: Sequence[str] = field(default=(), repr=False)
    """`NAME=COMMAND` pairs, which schedules can name."""
    max_turns_per_hour: int | None = None
    """None uses the runner's own limit, and 0 means no limit."""
    pause_s: float = 300
    lease_s: float = 90
    sweep_s: float = 30
    silence_s: float = 75
    voice_model: str | None = None
    """The model that transcribes voice notes, or `off`."""
    voice_url: str | None = None
    """An OpenAI-compatible API that transcribes, instead of faster-whisper."""
    voice_api_key: str | None = field(default=None, repr=False)

    def __post_init__(self) -> None:
        for name in ("concurrency", "pause_s", "lease_s", "sweep_s", "silence_s"):
            require_positive(name, getattr(self, name))
        if self.voice_url and not self.voice_url.strip().lower().startswith(("http://", "https://")):
            raise BadRequest("--voice-url must look like https://api.openai.com/v1")
        if self.voice_api_key and not (self.voice_api_key.isascii() and self.voice_api_key.isprintable()):
            raise BadRequest("WAKELINE_VOICE_API_KEY must be one line of plain ASCII")
        if (self.max_turns_per_hour or 0) < 0:
            raise BadRequest("--max-turns-per-hour must be 0 (no limit) or more")


def require_positive(name: str, value: float) -> None:
    if not 0 < value < math.inf:
        raise BadRequest(f"--{name.replace('_', '-')} must be a number above 0")
