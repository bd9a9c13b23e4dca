"""Prints the benchmarks as Markdown tables. All load stays on loopback and stops by itself."""

import argparse
import os
import platform
import resource

from bench import comparisons
from bench.bulk import bulk_writes
from bench.model_call import model_call
from bench.notifications import inbox_costs
from bench.others import others
from bench.scale import scale
from bench.search import search_costs
from bench.storm import storm
from bench.streaming import streaming
from tests.support.postgres import Postgres

SECTIONS = {
    "intake": comparisons.intake,
    "turns": comparisons.turns,
    "gateway": comparisons.gateway,
    "streams": comparisons.streams,
    "model-call": model_call,
    "streaming": streaming,
    "storm": storm,
    "others": others,
    "bulk": bulk_writes,
    "inbox": inbox_costs,
    "search": search_costs,
    "scale-sqlite": lambda _postgres, rounds: scale(None, rounds),
    "scale-postgres": scale,
}

parser = argparse.ArgumentParser(prog="scripts/bench", description=__doc__)
parser.add_argument("sections", nargs="*", metavar="SECTION", help=f"{', '.join(SECTIONS)}; by default all")
parser.add_argument("--rounds", type=int, default=3)
arguments = parser.parse_args()
if unknown := set(arguments.sections) - SECTIONS.keys():
    parser.error(f"no such section: {', '.join(unknown)}")

_, most_files = resource.getrlimit(resource.RLIMIT_NOFILE)
resource.setrlimit(resource.RLIMIT_NOFILE, (most_files, most_files))
print(
    f"{platform.machine()}, {os.cpu_count()} cores, Python {platform.python_version()}; medians of {arguments.rounds}"
)
with Postgres(durable=True) as postgres:
    for name in arguments.sections or SECTIONS:
        SECTIONS[name](postgres, arguments.rounds)
