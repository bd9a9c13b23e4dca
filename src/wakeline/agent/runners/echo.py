from wakeline.agent.runners.runner import Runner
from wakeline.agent.turn import Turn
from wakeline.wire.daemon import ENTRY_REMOVED, MAY_INTERVENE


class EchoRunner(Runner):
    """Repeats what it is told, to show that the way there and back works."""

    async def run(self, turn: Turn) -> str:
        said = (event.text for event in turn.events if event.type not in (ENTRY_REMOVED, MAY_INTERVENE))
        return "\n".join(filter(None, said))
