"""The runner for any command-line program."""

import asyncio
import codecs
import io
from collections.abc import Sequence

from wakeline.agent.daemon import files, processes
from wakeline.agent.runner import Runner, TurnFailed
from wakeline.agent.runners.pieces import ReplyPieces
from wakeline.agent.turn import Turn

# A quick command's reply is sent whole, which saves the provider an edit.
_STREAM_AFTER_S = 1


class CommandRunner(Runner):
    """Any program: the prompt goes to its stdin, and its stdout is the reply."""

    works_on_code = True

    def __init__(self, command: Sequence[str]) -> None:
        self._command = processes.located(command)

    async def run(self, turn: Turn) -> str:
        with files.private_directory() as scratch, files.turn_file(turn, scratch):
            variables = files.turn_variables(turn.url, turn.token, scratch)
            async with processes.spawn(self._command, turn.directory, variables) as child:
                if not child.stdin.is_closing():
                    child.stdin.write(turn.prompt.encode(errors="replace"))
                    child.stdin.close()
                output = await _read_reply(child.stdout, turn)
                if failure := await child.failure():
                    raise TurnFailed(f"The command failed. {failure}")
        return output


async def _read_reply(stdout: asyncio.StreamReader, turn: Turn) -> str:
    pieces = ReplyPieces(turn, shown=False)
    # The outer decoder holds a final CR back, so that no piece ends in the middle of a CRLF.
    decoder = io.IncrementalNewlineDecoder(codecs.getincrementaldecoder("utf-8")("replace"), translate=False)
    showing = asyncio.get_running_loop().call_later(_STREAM_AFTER_S, pieces.show)
    try:
        while True:
            chunk = await stdout.read(1 << 16)
            pieces.add(decoder.decode(chunk, final=not chunk).replace("\r\n", "\n"))
            if not chunk:
                return pieces.text
    finally:
        showing.cancel()
