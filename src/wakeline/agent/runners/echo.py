"""The echo runner, for checking a set-up without a model."""

from wakeline.agent.runner import Runner
from wakeline.agent.turn import Turn
from wakeline.wire.daemon import ENTRY_REMOVED, MAY_INTERVENE


class EchoRunner(Runner):
    """Replies with the text that it received, which shows that messages come in and replies go out."""

    async def run(self, turn: Turn) -> str:
        said = (event.text for event in turn.events if event.type not in (ENTRY_REMOVED, MAY_INTERVENE))
        return "\n".join(filter(None, said))
