import asyncio
import re
import socket
from contextlib import contextmanager, suppress
from pathlib import Path

from yarl import URL

MIB = 1 << 20


def memory_mib(pid, field):
    return int(re.search(rf"{field}:\s+(\d+)", Path(f"/proc/{pid}/status").read_text())[1]) / 1024


@contextmanager
def _begun(url, opening):
    with socket.create_connection((URL(url).host, URL(url).port)) as connection:
        connection.sendall(opening.encode())
        connection.setblocking(False)
        yield connection


async def _keep_sending(connection, filler):
    """Whether the server cut the connection before it had taken 256 MiB."""
    try:
        for _ in range(256 * MIB // len(filler)):
            await asyncio.get_running_loop().sock_sendall(connection, filler)
            await asyncio.sleep(0)
    except ConnectionError:
        return True
    return False


async def is_cut_off(url, opening, filler):
    """Sends `opening`, then `filler` again and again, and reads nothing."""
    with _begun(url, opening) as connection:
        return await _keep_sending(connection, filler)


async def pour(url, opening, filler):
    """Sends `opening`, then `filler` until the server has answered. Returns the answer."""
    with _begun(url, opening) as connection:
        sending, answer = asyncio.create_task(_keep_sending(connection, filler)), ""
        with suppress(ConnectionError):
            while not _is_whole(answer) and (more := await asyncio.get_running_loop().sock_recv(connection, MIB)):
                answer += more.decode()
        sending.cancel()
        await asyncio.wait([sending])
        return answer


def _is_whole(answer):
    head, _, body = answer.partition("\r\n\r\n")
    return bool(body) and f"content-length: {len(body)}" in head.split("\r\n")


async def in_batches(calls, size=100):
    calls, answers = list(calls), []
    for start in range(0, len(calls), size):
        answers += await asyncio.gather(*calls[start : start + size])
    return answers
