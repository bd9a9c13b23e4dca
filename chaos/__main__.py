"""`scripts/chaos`."""

import asyncio
import secrets
import shutil
import signal
import tempfile
import time
from enum import StrEnum
from pathlib import Path
from typing import Annotated

import msgspec
import typer
import uvloop

from chaos.checker import judge
from chaos.report import describe
from chaos.run import Plan, run
from chaos.soak import soak


class Engine(StrEnum):
    postgres = "postgres"
    sqlite = "sqlite"


def main(
    engine: Annotated[Engine, typer.Option(help="Two servers with Redis, or one on SQLite.")] = Engine.postgres,
    seed: Annotated[int | None, typer.Option(help="Fixes the faults and the load. By default a new one.")] = None,
    facts: Annotated[int, typer.Option(min=1, help="Send at least this many messages.")] = 3000,
    faults: Annotated[int, typer.Option(min=0, help="Inflict this many faults.")] = 24,
    rate: Annotated[int, typer.Option(min=1, help="Messages a second while nothing is down.")] = 100,
    soaking: Annotated[bool, typer.Option("--soak", help="Watch memory instead, with no faults.")] = False,
    events: Annotated[int, typer.Option(min=1, help="How many events a soak publishes.")] = 1_000_000,
    keep: Annotated[bool, typer.Option("--keep", help="Keep the logs even if all is well.")] = False,
) -> None:
    """Run Wakeline under faults and judge its promises. The status is 1 if one is broken."""
    seed = secrets.randbelow(10**6) if seed is None else seed
    folder, started = Path(tempfile.mkdtemp(prefix="wakeline-chaos-")), time.monotonic()
    print(f"Seed {seed} on {engine}. Logs are in {folder}", flush=True)

    async def passes() -> bool:
        # Cancelled, a run stops all that it started.
        asyncio.get_running_loop().add_signal_handler(signal.SIGTERM, asyncio.current_task().cancel)
        if soaking:
            soaked = await soak(engine, seed, events, folder)
            print(soaked.describe())
            return not soaked.problems()
        history = await run(Plan(engine, seed, facts, faults, rate), folder)
        (folder / "history.json").write_bytes(msgspec.json.encode(history))
        breaches = judge(history)
        print(describe(history, breaches))
        return not breaches and not history.surprises

    try:
        passed = uvloop.run(passes())
    except asyncio.CancelledError:
        raise typer.Abort from None
    print(f"It took {time.monotonic() - started:.0f} s")
    if not passed:
        raise typer.Exit(1)
    if not keep:
        shutil.rmtree(folder)


app = typer.Typer(add_completion=False, pretty_exceptions_enable=False)
app.command()(main)
app(prog_name="scripts/chaos")
