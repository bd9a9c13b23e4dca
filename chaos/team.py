"""A third workspace, whose agents get digests, keep to a budget, hand work on, and stay warm between turns."""

import asyncio
import itertools
import random
import shlex
import sys
import time
from collections.abc import Awaitable, Callable, Coroutine
from contextlib import suppress
from typing import Any

from chaos.clients import UNREACHABLE, Sender
from chaos.cluster import Cluster
from chaos.history import TEAM, History, Limit, Message, Name
from tests.support.api import Api, alert, message

_ACP_AGENT = ["--acp", shlex.join([sys.executable, "-m", "chaos.acp_agent"])]
# The warm agent has two daemons, so that a conversation moves between programs that each remember a part of it.
_DAEMONS = {
    "specialist": [["--handler", "chaos.team_agents:specialist"]],
    "desk": [["--handler", "chaos.team_agents:desk"]],
    "oncall": [["--handler", "chaos.team_agents:oncall"]],
    "thrifty": [["--handler", "chaos.team_agents:thrifty"]],
    "warm": [_ACP_AGENT, _ACP_AGENT],
}
_STORM, _GROUPS = 30, 3
_WARM_CONVERSATIONS = 2
# Fewer turns are allowed than are asked for, so the budget is always spent.
_ASKED, _ALLOWED = 3, 2


async def set_up_team(nobody: Api, cluster: Cluster, **daemon_settings: Any) -> Api:
    """Returns the workspace's admin."""
    admin, starting = nobody.with_key(await cluster.add_workspace(TEAM)), []
    for uid, runners in _DAEMONS.items():
        agent = await admin.add_agent(uid)
        await admin.bind("web", "in", uid)
        settings = daemon_settings | {"url": admin.url, "api_key": agent.key}
        starting += [cluster.add_daemon(f"daemon-{uid}{n}", runner, **settings) for n, runner in enumerate(runners)]
    await admin.patch("/api/v1/agents/desk", {"may_delegate_to": ["specialist"]})
    await asyncio.gather(*starting)
    return admin


class Team(Sender):
    def __init__(self, admin: Api, history: History, going: Callable[[], bool]) -> None:
        super().__init__(history, going)
        self.admin = admin

    def load(self, chance: Callable[..., random.Random]) -> list[Coroutine[Any, Any, None]]:
        talks = [self._talk(place, chance(TEAM, "warm", place)) for place in range(_WARM_CONVERSATIONS)]
        return [*(work(chance(TEAM, work.__name__)) for work in (self._storms, self._spend, self._ask_desk)), *talks]

    async def _storms(self, chance: random.Random) -> None:
        """Each storm has a channel of its own, since a long one's digests come minutes apart."""
        async for storm in self._paced(3, chance):
            for number in range(_STORM):
                place = {"channel": f"storm{storm}", "group": f"group{chance.randrange(_GROUPS)}"}
                await self._send("oncall", storm, number, alert, **place)

    async def _spend(self, chance: random.Random) -> None:
        numbers = itertools.count(1)
        await self._set_budget(0)
        async for step in self._paced(1.5, chance):
            for number in itertools.islice(numbers, _ASKED):
                await self._send("thrifty", 0, number, message)
            await self._set_budget(step * _ALLOWED)
        await self._set_budget(next(numbers))

    async def _ask_desk(self, chance: random.Random) -> None:
        async for number in self._paced(0.5, chance):
            await self._send("desk", 0, number, message)

    async def _talk(self, place: int, chance: random.Random) -> None:
        async for number in self._paced(1.5, chance):
            await self._send("warm", place, number, message, thread_id=f"thread{place}")

    def _send(self, uid: str, place: int, number: int, make: Callable[..., dict], **fields: str) -> Awaitable[None]:
        self._history.team_messages.append(sent := Message(Name(TEAM, f"{uid}{place}", number)))
        fact = make(str(sent.name), **{"channel": uid} | fields)
        return self._until_answered(sent, self.admin, f"/api/v1/agents/{uid}/signals/in", fact, 200)

    async def _set_budget(self, turns: int) -> None:
        self._history.limits.append(Limit(time.time(), turns))
        while True:
            with suppress(*UNREACHABLE):
                answer = await self.admin.call("PATCH", "/api/v1/agents/thrifty", {"budget": {"turns_per_day": turns}})
                if self._is(200, answer.status, "a budget"):
                    return
            await asyncio.sleep(0.2)
