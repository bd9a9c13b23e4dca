"""An ACP agent that, like a coding agent, holds a conversation in memory and appends it to a file to resume from."""

import asyncio
import random
import time
import uuid
from pathlib import Path

import acp
from acp import schema

from chaos.history import Visit, names_in
from chaos.journal import write_down

_LONGEST_WORK_S = 0.5
_REMEMBERED = 50


class Agent:
    def on_connect(self, client):
        self._client = client

    async def initialize(self, protocol_version, **_):
        able = schema.AgentCapabilities(load_session=True, mcp_capabilities=schema.McpCapabilities(http=True))
        return schema.InitializeResponse(protocol_version=protocol_version, agent_capabilities=able)

    async def new_session(self, **_):
        await self.load_session(session_id := str(uuid.uuid4()))
        return schema.NewSessionResponse(session_id=session_id)

    async def load_session(self, session_id, **_):
        self._file, self._is_warm = Path(f"conversation-{session_id}"), False
        self._file.touch()
        self._known = names_in(self._file.read_text())
        return schema.LoadSessionResponse()

    async def prompt(self, session_id, prompt, **_):
        given = names_in(prompt[0].text)
        with self._file.open("a") as file:
            print(*given, file=file)
        self._known = sorted({*self._known, *given})[-_REMEMBERED:]
        await asyncio.sleep(random.uniform(0, _LONGEST_WORK_S))
        write_down(Visit("warm" if self._is_warm else "cold", "", given, time.time(), self._known))
        self._is_warm = True
        done = schema.TextContentBlock(type="text", text="Done.")
        said = schema.AgentMessageChunk(session_update="agent_message_chunk", content=done)
        await self._client.session_update(session_id=session_id, update=said)
        return schema.PromptResponse(stop_reason="end_turn")

    async def cancel(self, **_):
        pass


if __name__ == "__main__":
    asyncio.run(acp.run_agent(Agent()))
