import asyncio
import re
from contextlib import closing, suppress
from pathlib import Path

from yarl import URL

MIB = 1 << 20


def memory_mib(pid, field):
    return int(re.search(rf"{field}:\s+(\d+)", Path(f"/proc/{pid}/status").read_text())[1]) / 1024


async def pour(url, opening, filler):
    """Sends `opening`, then `filler` until the server answers or has had a GiB. Returns the answer."""
    reader, writer = await asyncio.open_connection(URL(url).host, URL(url).port)
    with closing(writer), suppress(ConnectionError):
        answering = asyncio.create_task(reader.readuntil(b"\r\n\r\n"))
        writer.write(opening.encode())
        with suppress(ConnectionError):
            for _ in range(1024 * MIB // len(filler)):
                if answering.done():
                    break
                writer.write(filler)
                await writer.drain()
                await asyncio.sleep(0)
        head = await answering
        length = int(re.search(rb"content-length: (\d+)", head)[1])
        return (head + await reader.readexactly(length)).decode()
    return ""


async def in_batches(calls, size=100):
    calls, answers = list(calls), []
    for start in range(0, len(calls), size):
        answers += await asyncio.gather(*calls[start : start + size])
    return answers
