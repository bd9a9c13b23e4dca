import asyncio
import inspect


async def until(condition, timeout_s=30):
    """Returns the first true value of `condition`, which may be asynchronous."""
    pause = 0.005
    async with asyncio.timeout(timeout_s):
        while True:
            value = condition()
            if inspect.isawaitable(value):
                value = await value
            if value:
                return value
            await asyncio.sleep(pause)
            pause = min(pause * 2, 0.1)
