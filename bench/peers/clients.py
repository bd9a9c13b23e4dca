import asyncio
import time


async def per_second(submit, items, clients=64):
    """Each client submits its next item when its last one has been committed."""
    remaining = iter(items)

    async def client():
        for item in remaining:
            await submit(item)

    started = time.monotonic()
    await asyncio.gather(*(client() for _ in range(clients)))
    return len(items) / (time.monotonic() - started)
