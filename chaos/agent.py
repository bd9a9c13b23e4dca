"""The agent under test. It writes down each call before acting, so a kill cannot hide one."""

import asyncio
import os
import random
import secrets
import time

from chaos.history import Run, draft_of, names_in, reply_of
from chaos.journal import write_down
from wakeline.agent import Turn
from wakeline.agent.runner import TurnFailed

_FAILS = 0.01
# Slow turns are the ones that a fault catches halfway, and that make messages queue and merge.
_SLOW, _SLOWEST_S = 0.05, 2
_STREAMS, _WORDS, _LONGEST_WORD_S = 0.25, 3, 0.2
_WITHDRAWS = 0.1


async def handle(turn: Turn) -> str:
    run = Run(
        id=secrets.token_hex(8),
        workspace=os.environ["CHAOS_WORKSPACE"],
        turn=turn.uuid,
        attempt=turn.attempt,
        messages=names_in(turn.text),
        in_prompt=sorted({name[:2] for name in names_in(turn.prompt)}),
        started=time.monotonic(),
    )
    write_down(run)
    try:
        chance = random.Random(f"{os.environ['CHAOS_SEED']} {turn.text} {turn.attempt}")
        for words in range(_WORDS if chance.random() < _STREAMS else 0):
            turn.draft("" if chance.random() < _WITHDRAWS else draft_of(run.id, words))
            await asyncio.sleep(chance.uniform(0, _LONGEST_WORD_S))
        await asyncio.sleep(chance.uniform(0, _SLOWEST_S if chance.random() < _SLOW else 0.02))
        if turn.attempt == 1 and chance.random() < _FAILS:
            raise TurnFailed("A planned failure")
        return reply_of(run.id)
    finally:
        run.ended = time.monotonic()
        write_down(run)
