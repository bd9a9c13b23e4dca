"""The handlers of the team's workspace. Each writes down what it was given, once it has done its work."""

import asyncio
import random
import time

from chaos.history import Visit, names_in
from chaos.journal import write_down
from wakeline.agent import Turn
from wakeline.agent.client import GatewayError
from wakeline.agent.runner import TurnFailed

_LONGEST_WORK_S = 0.5


async def oncall(turn: Turn) -> None:
    texts, page = [], {"next_after": None}
    while not texts or page["next_after"]:
        page = await _call(turn.tools.read_digest, limit=10, after=page["next_after"])
        texts += [event["text"] for event in page["events"]]
    await _work("digest" if turn.digest_count else "alert", turn, " ".join(texts))


async def thrifty(turn: Turn) -> None:
    await _work("spend", turn, turn.text)


async def desk(turn: Turn) -> None:
    if turn.events[-1].type == "delegation.finished":
        await _work("result", turn, turn.text)
    else:
        await _call(turn.tools.delegate, agent="specialist", text=turn.text)
        await _work("request", turn, turn.text)


async def specialist(turn: Turn) -> str:
    await _work("delegated", turn, turn.text)
    return turn.text


async def _call(tool, **arguments):
    """Repeats the call while the gateway is away, which both tools allow."""
    while True:
        try:
            return await tool(**arguments)
        except GatewayError as error:
            if not error.transient:  # The attempt has lost its lease.
                raise TurnFailed(error.message) from None
            await asyncio.sleep(0.2)


async def _work(step: str, turn: Turn, text: str) -> None:
    await asyncio.sleep(random.uniform(0, _LONGEST_WORK_S))
    write_down(Visit(step, turn.uuid, names_in(text), time.time()))
