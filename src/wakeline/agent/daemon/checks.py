"""Runs the checks that the daemon's operator has defined, when a schedule asks for one by name."""

import asyncio
import os
from collections.abc import Mapping
from pathlib import Path

from wakeline.agent.client import Client, GatewayError
from wakeline.agent.daemon import processes, protocol
from wakeline.agent.daemon.check_commands import CheckCommand
from wakeline.agent.redaction import redact_text, secrets_in
from wakeline.common.logs import log
from wakeline.wire.checks import (
    CHECK_TIMEOUT_S,
    MAX_CHECK_OUTPUT_BYTES,
    MAX_CHECKS_CLAIMED,
    CheckClaim,
    CheckReport,
    CheckRun,
)

_MAX_ERROR_LENGTH = 3000


class CheckFailed(Exception):
    """The message is for the admins."""


class Checks:
    """A check takes no turn's slot, and does not count towards the hourly limit."""

    def __init__(self, client: Client, commands: Mapping[str, CheckCommand], directory: Path) -> None:
        self._client = client
        self._commands = commands
        self._directory = directory
        self._connection_uuid = ""
        self._due = asyncio.Event()

    def claim_soon(self, connection_uuid: str) -> None:
        self._connection_uuid = connection_uuid
        self._due.set()

    async def run(self) -> None:
        async with asyncio.TaskGroup() as running:
            while self._commands:
                await self._due.wait()
                self._due.clear()
                by_name: dict[str, list[CheckRun]] = {}
                for run in await self._claim():
                    by_name.setdefault(run.name, []).append(run)
                for name, runs in by_name.items():
                    running.create_task(self._run_and_report(name, runs))

    async def _claim(self) -> list[CheckRun]:
        claim = CheckClaim(connection_uuid=self._connection_uuid, names=list(self._commands))
        try:
            runs = await protocol.claim_checks(self._client, claim)
        except GatewayError as error:
            log.warning("could not claim checks", error=error.message)
            return []
        if len(runs) >= MAX_CHECKS_CLAIMED:
            self._due.set()
        return runs

    async def _run_and_report(self, name: str, runs: list[CheckRun]) -> None:
        """Schedules that are due together share one run of their check."""
        output, error = "", None
        try:
            if name not in self._commands:
                raise CheckFailed("This daemon does not define it.")
            output = await run_check(self._commands[name], self._directory)
        except (CheckFailed, OSError) as failure:
            error = redact_text(str(failure), secrets_in(os.environ))[:_MAX_ERROR_LENGTH]
            log.warning("check failed", check=name, error=error)
        for run in runs:
            report = CheckReport(schedule_uuid=run.schedule_uuid, run_uuid=run.run_uuid, output=output, error=error)
            try:
                await protocol.report_check(self._client, report)
            except GatewayError as refusal:
                log.warning("could not report a check", check=name, error=refusal.message)


async def run_check(command: CheckCommand, directory: Path, timeout_s: float = CHECK_TIMEOUT_S) -> str:
    """Returns what the command printed."""
    if changed := command.changed_program():
        raise CheckFailed(f"{changed} has changed since the daemon started. If that was meant, restart the daemon.")
    try:
        async with processes.spawn(command.arguments, directory, {}) as child, asyncio.timeout(timeout_s):
            child.stdin.close()
            output = await _read_up_to(child.stdout, MAX_CHECK_OUTPUT_BYTES + 1)
            if len(output) > MAX_CHECK_OUTPUT_BYTES:
                raise CheckFailed(f"It printed more than {MAX_CHECK_OUTPUT_BYTES >> 10} KiB.")
            if failure := await child.failure():
                raise CheckFailed(failure)
    except TimeoutError:
        raise CheckFailed(f"It did not finish within {timeout_s:g} s.") from None
    return output.decode(errors="replace")


async def _read_up_to(stream: asyncio.StreamReader, most: int) -> bytes:
    try:
        return await stream.readexactly(most)
    except asyncio.IncompleteReadError as ended:
        return ended.partial
