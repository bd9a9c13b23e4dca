"""`wakeline send` on a terminal, which pyte emulates."""

import asyncio
import contextlib
import os
import pty
import termios

import pyte
import pytest

from tests.support.processes import WAKELINE, environment
from tests.support.waiting import until

pytestmark = pytest.mark.sqlite_only

ROWS, COLUMNS = 10, 40


class Terminal:
    def __init__(self, descriptor):
        self._descriptor, self._screen = descriptor, pyte.HistoryScreen(COLUMNS, ROWS)
        self._stream = pyte.ByteStream(self._screen)
        os.set_blocking(descriptor, False)

    def lines(self):
        """Those that have scrolled away, and those on the screen."""
        with contextlib.suppress(OSError):
            while output := os.read(self._descriptor, 1 << 16):
                self._stream.feed(output)
        above = ["".join(line[column].data for column in range(COLUMNS)) for line in self._screen.history.top]
        return [line.rstrip() for line in above + self._screen.display if line.strip()]


@pytest.fixture
async def sending(wakeline, worker):
    ours, theirs = pty.openpty()
    termios.tcsetwinsize(theirs, (ROWS, COLUMNS))
    env = environment(data=wakeline.data, TERM="xterm", LINES=ROWS, COLUMNS=COLUMNS)
    process = await asyncio.create_subprocess_exec(
        *WAKELINE, "send", "agent", "hello", stdin=theirs, stdout=theirs, stderr=theirs, env=env
    )
    yield process, Terminal(ours)
    with contextlib.suppress(ProcessLookupError):
        process.kill()
    await process.wait()
    os.close(ours)
    os.close(theirs)


async def test_the_reply_grows_and_only_the_final_one_is_left(sending, worker):
    (process, terminal), claimed = sending, await worker.claim()
    await worker.draft(claimed, "First \x1bcwords")
    await until(lambda: terminal.lines() == ["First \\u001bcwords"])
    await worker.draft(claimed, "")
    await until(lambda: terminal.lines() == [])
    await worker.draft(claimed, "\n".join(f"{number} {'語' * 30}" for number in range(30)) + "\nthe end")
    await until(lambda: terminal.lines()[-1:] == ["the end"])
    await worker.finish(claimed, "Something else\nentirely")
    await until(lambda: terminal.lines() and process.returncode is not None)
    assert (process.returncode, terminal.lines()) == (0, ["Something else", "entirely"])


async def test_a_pipe_gets_the_final_reply_alone(wakeline, worker):
    sending = asyncio.create_task(wakeline.run("send", "agent", "hello", FORCE_COLOR=1))
    claimed = await worker.claim()
    await worker.draft(claimed, "A first thought")
    await worker.finish(claimed, "The answer")
    finished = await sending
    assert (finished.out, finished.err) == ("The answer\n", "")
