"""The runner for any command-line program."""

from collections.abc import Sequence

from wakeline.agent.daemon import files, processes
from wakeline.agent.runner import Runner, TurnFailed
from wakeline.agent.turn import Turn

_MAX_OUTPUT_MIB = 16


class CommandRunner(Runner):
    """Any program: the prompt goes to its stdin, and its stdout is the reply."""

    def __init__(self, command: Sequence[str]) -> None:
        self._command = processes.located(command)

    async def run(self, turn: Turn) -> str:
        with files.private_directory() as scratch, files.turn_file(turn, scratch):
            variables = files.turn_variables(turn.url, turn.token, scratch)
            async with processes.spawn(self._command, turn.directory, variables) as child:
                if not child.stdin.is_closing():
                    child.stdin.write(turn.prompt.encode(errors="replace"))
                    child.stdin.close()
                output = bytearray()
                while chunk := await child.stdout.read(1 << 16):
                    output += chunk
                    if len(output) > _MAX_OUTPUT_MIB << 20:
                        raise TurnFailed(f"The command printed more than {_MAX_OUTPUT_MIB} MiB")
                if failure := await child.failure():
                    raise TurnFailed(f"The command failed. {failure}")
        return output.decode(errors="replace").replace("\r\n", "\n")
