"""Write an agent as a Python function.

    async def handle(turn: Turn) -> str | None:
        return f"You said: {turn.text}"

Run it with `wakeline daemon --handler module:handle`, or from your own program with `serve`.
"""

from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from wakeline.agent.public import *  # noqa: F403
else:

    def __getattr__(name: str) -> object:
        """Loads the API on first use, so that `wakeline --help` can import a submodule without aiohttp."""
        if name == "__all__" or name == "serve" or name[0].isupper():
            from wakeline.agent import public

            return getattr(public, name)
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
