"""How fast the search index is built, and what a search then costs.

Each message has 20 words out of 20,000, of which a few are common and most are rare.
"""

import asyncio
import random
import statistics
import time
from itertools import accumulate

from bench.installation import Installation
from bench.report import heading, row
from wakeline.common.settings import Settings
from wakeline.server.database import open_store
from wakeline.store.paging import Paging
from wakeline.store.schema.mirror import channels, entries
from wakeline.store.search_index import index_later
from wakeline.store.transaction import Tx
from wakeline.workspace.identity.callers import Caller
from wakeline.workspace.identity.workspaces import create_workspace, new_workspace_id
from wakeline.workspace.mirror.channels import MirroredChannel
from wakeline.workspace.mirror.records import MirroredEntry
from wakeline.workspace.search.finding import search
from wakeline.workspace.search.indexer import Indexer

MESSAGES = 100_000
BATCH = 100
REPEATS = 20

_random = random.Random(1)
WORDS = ["".join(_random.choices("abcdefghijklmnopqrstuvwxyz", k=_random.randint(3, 10))) for _ in range(20_000)]
_WEIGHTS = list(accumulate(1 / rank for rank in range(1, len(WORDS) + 1)))
QUERIES = {"a rare word": WORDS[-1], "the most common word": WORDS[0], "two common words": f"{WORDS[5]} {WORDS[6]}"}


def add_messages(tx: Tx, texts: list[str]) -> None:
    ids = [tx.new_id() for _ in texts]
    tx.upsert(channels, [MirroredChannel("channel", tx.workspace_id, "slack", "", "C1")])
    rows = zip(ids, texts, strict=True)
    tx.insert(entries, [MirroredEntry(it, tx.workspace_id, "channel", it, it, tx.now, text=text) for it, text in rows])
    index_later(tx, entries, ids)


async def measure(installation: Installation) -> dict[str, float]:
    async with open_store(Settings(**installation.settings)) as store:
        admin = await store.write(new_workspace_id(), create_workspace, "Benchmark")
        caller = Caller(workspace_id=admin.workspace_id, type="user", id=admin.user_id, name=admin.name, admin=True)
        for _ in range(MESSAGES // BATCH):
            texts = [" ".join(_random.choices(WORDS, cum_weights=_WEIGHTS, k=20)) for _ in range(BATCH)]
            await store.write(caller.workspace_id, add_messages, texts)
        indexer, started = Indexer(store), time.perf_counter()
        due = store.now()
        while due:
            await asyncio.sleep((due - store.now()) / 1000)
            due = await indexer.run_once(store.now())
        figures = {"messages indexed per second": MESSAGES / (time.perf_counter() - started)}
        for name, words in QUERIES.items():
            times = []
            for _ in range(REPEATS):
                started = time.perf_counter()
                assert (await store.read(search, caller, words, None, Paging(20))).items
                times.append(time.perf_counter() - started)
            figures[f"ms for {name}"] = statistics.median(times) * 1000
        return figures


def search_costs(postgres, _rounds):
    columns = {}
    for engine, server in (("SQLite", None), ("PostgreSQL", postgres)):
        with Installation(server) as installation:
            columns[engine] = asyncio.run(measure(installation))
    heading(f"Search over {MESSAGES:,} messages, without HTTP; medians of {REPEATS} calls", "Work", *columns)
    for name in columns["SQLite"]:
        row(name, *(figures[name] for figures in columns.values()))
