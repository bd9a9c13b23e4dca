"""The protocol by which a daemon runs a schedule's check. The gateway sends a name, never a command."""

import re
from typing import Annotated

from msgspec import Meta

from wakeline.wire.daemon import Camel, Uuid

RUN_CHECKS = "run_checks"
"""The control command that tells a daemon to claim checks."""
CHECK_NAME = re.compile(r"[a-z0-9][a-z0-9_.-]{0,63}")
CHECK_TIMEOUT_S = 60
MAX_CHECK_OUTPUT_BYTES = 64 << 10
MAX_CHECKS_CLAIMED = 100
"""A full page means that there may be more."""


class CheckClaim(Camel):
    connection_uuid: Uuid
    names: Annotated[list[str], Meta(max_length=1000)]
    """The checks that this daemon defines."""


class CheckRun(Camel):
    schedule_uuid: str
    run_uuid: str
    name: str


class ClaimedChecks(Camel):
    runs: list[CheckRun]


class CheckReport(Camel):
    schedule_uuid: Uuid
    run_uuid: Uuid
    output: Annotated[str, Meta(max_length=MAX_CHECK_OUTPUT_BYTES)] = ""
    error: Annotated[str, Meta(max_length=4000)] | None = None
    """Why the check failed, in words for an admin."""
