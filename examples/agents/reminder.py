"""An agent inside a program of its own. Write to it: `in 20 seconds: tea`.

WAKELINE_API_KEY=cho_… python examples/agents/reminder.py
"""

import asyncio
import re

from wakeline.agent import Turn, serve
from wakeline.wire.daemon import CHECK_BACK


async def handle(turn: Turn) -> str:
    if turn.events[-1].type == CHECK_BACK:
        return f"Reminder: {turn.text}"
    request = re.search(r"in (\d+) seconds?: (.+)", turn.text, re.IGNORECASE)
    if not request:
        return "Try `in 20 seconds: tea`."
    await turn.schedule(request[2], in_s=int(request[1]))
    return "I will remind you."


if __name__ == "__main__":
    asyncio.run(serve(handle))
