"""Shows a reply on the terminal while it is written."""

import asyncio
from contextlib import suppress

from rich.console import Console
from rich.live import Live
from rich.text import Text

from wakeline.cli.admin import AdminOptions
from wakeline.cli.output import escape_controls
from wakeline.errors import Refusal
from wakeline.wire import json

_RECONNECT_S = 1


class DraftView:
    """Shows as much of a draft's end as fits the screen, since lines that have scrolled away cannot be erased."""

    def __init__(self, turn_uuid: str) -> None:
        self._turn_uuid = turn_uuid
        self._texts: dict[str, str] = {}
        """By turn, because the message may yet be merged into another turn."""
        self._console = Console()
        self._live: Live | None = None

    async def follow(self, server: AdminOptions) -> None:
        """Runs until cancelled, or until the server refuses, as one from before streaming does."""
        try:
            while True:
                try:
                    await self._read_stream(server)
                except Refusal as refusal:
                    if refusal.status < 500:
                        return
                self._texts.clear()
                await asyncio.sleep(_RECONNECT_S)
        finally:
            self.erase()

    def erase(self) -> None:
        if self._live:
            with suppress(OSError):  # The terminal may be gone.
                self._live.stop()
            self._live = None

    def draw(self, turn_uuid: str) -> None:
        """Shows this turn's draft, now and as it grows."""
        self._turn_uuid = turn_uuid
        text = self._texts.get(self._turn_uuid)
        if not text or not self._console.is_interactive:
            self.erase()
            return
        width, height = self._console.size
        lines = Text(escape_controls(text[-width * height :])).wrap(self._console, width)
        if not self._live:
            self._live = Live(
                console=self._console, transient=True, auto_refresh=False, redirect_stdout=False, redirect_stderr=False
            )
            self._live.start()
        self._live.update(Text("\n").join(lines[-max(height - 2, 1) :]), refresh=True)

    async def _read_stream(self, server: AdminOptions) -> None:
        async with (
            server.connect() as client,
            client.open("GET", "/api/events", params={"include": "drafts"}) as stream,
        ):
            unfinished = b""
            async for chunk in stream.content.iter_any():
                *frames, unfinished = (unfinished + chunk).split(b"\n\n")
                drafts = [json.parse(it.partition(b"data:")[2]) for it in frames if it.startswith(b"event: draft\n")]
                self._texts.update((draft["turnUuid"], draft["text"]) for draft in drafts)
                # An ended draft stays until the reply is printed in its place.
                if any(draft["turnUuid"] == self._turn_uuid and not draft["ended"] for draft in drafts):
                    self.draw(self._turn_uuid)
