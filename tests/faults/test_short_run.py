import copy

import pytest

from chaos.checker import judge
from chaos.report import describe, figures
from chaos.run import Plan, run
from chaos.soak import soak
from tests.faults.plants import PLANTS
from tests.support import postgres, redis
from tests.support.needs import require

KINDS_OF_FAULT = {"sqlite": 9, "postgres": 12}


@pytest.fixture(autouse=True)
def _programs(engine):
    if engine == "postgres":
        require(postgres.find_programs() and redis.find_program(), "PostgreSQL or Redis")


@pytest.mark.timeout(900)
async def test_the_promises_hold_under_every_kind_of_fault(engine, tmp_path):
    history = await run(Plan(engine, seed=1, facts=600, faults=KINDS_OF_FAULT[engine], rate=40), tmp_path)

    breaches, counted = judge(history), figures(history)
    assert not breaches and not history.surprises, describe(history, breaches)
    assert len(set(history.faults)) == KINDS_OF_FAULT[engine]
    assert counted["facts answered"] == counted["facts acknowledged"] >= 600
    assert counted["facts delivered more than once"] and counted["strangers' messages"]
    assert counted["drafts that became the reply"]
    assert counted["digests"] and counted["turns under a budget"] and counted["delegations answered"]
    assert counted["turns of a warm program"]
    assert counted["stream connections"] > len(history.readings) and counted["stream resets"] == 0

    for plant, promise, words in PLANTS:
        plant(spoiled := copy.deepcopy(history))
        assert any(it.promise == promise and words in it.what for it in judge(spoiled)), plant.__name__


async def test_a_short_soak_delivers_every_event(engine, tmp_path):
    soaked = await soak(engine, seed=1, events=3000, folder=tmp_path)
    assert (soaked.followed, soaked.surprises) == (3000, [])
    assert soaked.streams and {len(samples) for samples in soaked.memory.values()} == {100}
