"""Asks before it acts, then sleeps until CI calls back.

wakeline up --handler examples/agents/deploy.py:handle
"""

from wakeline.agent import Turn
from wakeline.wire.daemon import WEBHOOK_RECEIVED


async def handle(turn: Turn) -> str:
    if any(event.type == WEBHOOK_RECEIVED for event in turn.events):
        return "CI has called back. The deployment is over."
    if "deploy" not in turn.text.lower():
        return "Say `deploy` to begin."
    question = await turn.ask("Where to?", ["Staging", "Production"])
    if question.answer is None:
        return "Nobody chose, so nothing was deployed."
    callback = await turn.create_callback(f"Deployment to {question.answer} finished")
    # A real agent would give this URL to the CI job, and not show it.
    return f"Deploying to {question.answer}. When it is done: `curl -X POST {callback.url}`"
