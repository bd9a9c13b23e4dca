"""A small coding agent on the ACP SDK. It takes its steps from the model fake at MODEL_URL, as the real ones do."""

import asyncio
import json
import os
import uuid
from pathlib import Path

import acp
import aiohttp
from acp import schema

SEES = "BLIND" not in os.environ
OPTIONS = [
    schema.PermissionOption(option_id=kind, name=kind, kind=kind)
    for kind in ("allow_always", "allow_once", "reject_always", "reject_once")
]


MODES = [schema.SessionMode(id=name, name=name) for name in ("default", "plan")]
MODELS = [schema.SessionConfigSelectOption(value=name, name=name) for name in ("usual", "other-model")]


class Agent:
    mode, model = "default", "usual"

    @property
    def settings(self):
        model = schema.SessionConfigOptionSelect(
            type="select", id="m", name="Model", category="model", current_value=self.model, options=MODELS
        )
        modes = schema.SessionModeState(current_mode_id=self.mode, available_modes=MODES)
        return {"modes": modes, "config_options": [model]}

    async def set_session_mode(self, session_id, mode_id, **_):
        self.mode = mode_id
        return schema.SetSessionModeResponse()

    async def set_config_option(self, config_id, session_id, value, **_):
        self.model = value
        return schema.SetSessionConfigOptionResponse(config_options=self.settings["config_options"])

    def on_connect(self, client):
        self.client = client

    async def initialize(self, protocol_version, client_capabilities=None, **_):
        self.client_counts_tokens = client_capabilities.session.token_usage is not None
        able = schema.AgentCapabilities(load_session=True, mcp_capabilities=schema.McpCapabilities(http=True))
        able.prompt_capabilities = schema.PromptCapabilities(image=SEES)
        return schema.InitializeResponse(protocol_version=protocol_version, agent_capabilities=able)

    async def new_session(self, cwd, mcp_servers, **_):
        self.id, self.server, self.messages = str(uuid.uuid4()), mcp_servers[0], []
        return schema.NewSessionResponse(session_id=self.id, **self.settings)

    async def load_session(self, cwd, session_id, mcp_servers, **_):
        self.id, self.server = session_id, mcp_servers[0]
        if not self.file.exists():
            raise acp.RequestError.resource_not_found(session_id)
        self.messages = json.loads(self.file.read_text())
        await self.say("This is replayed history.")
        return schema.LoadSessionResponse(**self.settings)

    @property
    def file(self):
        return Path.home() / ".acp" / self.id

    async def tell(self, update):
        await self.client.session_update(session_id=self.id, update=update)

    async def say(self, text):
        for part in (text[:2], text[2:]):
            content = schema.TextContentBlock(type="text", text=part)
            await self.tell(schema.AgentMessageChunk(session_update="agent_message_chunk", content=content))

    async def prompt(self, session_id, prompt, **_):
        self.messages.append(prompt[0].text)
        if prompt[1:] and not SEES:
            raise acp.RequestError.invalid_params("This agent did not declare that it takes images")
        self.messages += [{"type": "image", "data": block.data} for block in prompt[1:]]
        async with aiohttp.ClientSession() as self.http:
            while (step := await self.next_step())["kind"] != "Say":
                if step.get("name") == "elicit":
                    form = schema.ElicitationFormSessionMode(session_id=self.id, requested_schema=step["arguments"])
                    answer = await self.client.create_elicitation(message="A question", mode=form)
                    self.messages.append(answer.model_dump(exclude_none=True))
                    continue
                if step["kind"] == "Tool" and step["name"] != "leave_plan":
                    await self.tell(schema.AgentPlanUpdate(session_update="plan", **step["arguments"]))
                    continue
                await self.say(step.get("narration") or "Let me see.")
                self.messages.append(await self.use_tool(step))
        thought = schema.TextContentBlock(type="text", text=step["thinking"])
        await self.tell(schema.AgentThoughtChunk(session_update="agent_thought_chunk", content=thought))
        await self.say(step["text"])
        self.file.parent.mkdir(exist_ok=True)
        self.file.write_text(json.dumps(self.messages))
        cost = schema.Cost(amount=len(self.messages) / 100, currency="USD")
        await self.tell(schema.UsageUpdate(session_update="usage_update", used=1, size=2, cost=cost))
        return schema.PromptResponse(stop_reason="end_turn")

    async def next_step(self):
        headers = {"x-api-key": os.environ["MODEL_KEY"]}
        body = {"messages": self.messages, "model": self.model, "mode": self.mode}
        async with self.http.post(os.environ["MODEL_URL"], json=body, headers=headers) as answer:
            if answer.status not in (200, 401, 429):
                raise acp.RequestError.internal_error(None if "TERSE" in os.environ else {"status": answer.status})
            if answer.status != 200:
                raise acp.RequestError.auth_required() if answer.status == 401 else acp.RequestError.quota_exceeded()
            step = json.loads((await answer.text()).partition("data:")[2])
        if self.client_counts_tokens:
            await self.tell(schema.SessionUpdateTokenUsage(session_update="token_usage", usage=step["usage"]))
        return step

    async def use_tool(self, step):
        kind, title = {
            "Shell": ("execute", step.get("command")),
            "WriteFile": ("edit", f"Write {step.get('path')}"),
            "Mcp": ("other", f"mcp__{self.server.name}__{step.get('tool')}"),
            "Tool": ("switch_mode", "Ready to code?"),
        }[step["kind"]]
        call_id = str(uuid.uuid4())
        await self.tell(schema.ToolCallStart(session_update="tool_call", tool_call_id=call_id, kind=kind, title=title))
        call = schema.ToolCallUpdate(tool_call_id=call_id, raw_input=step.get("arguments"))
        if kind == "execute":
            call.raw_input = {"command": step["command"]}
        if kind == "edit":
            call.content = [schema.FileEditToolCallContent(type="diff", path=step["path"], new_text=step["text"])]
        outcome = (await self.client.request_permission(session_id=self.id, tool_call=call, options=OPTIONS)).outcome
        assert outcome.option_id.endswith("_once")
        if outcome.option_id == "reject_once":
            return "rejected"
        if kind == "switch_mode":
            self.mode = "default"
            return await self.tell(
                schema.CurrentModeUpdate(session_update="current_mode_update", current_mode_id=self.mode)
            )
        if kind == "execute":
            return await (await asyncio.create_subprocess_shell(step["command"], start_new_session=True)).wait()
        if kind == "edit":
            return Path(step["path"]).write_text(step["text"])
        headers = {header.name: header.value for header in self.server.headers}
        headers["Accept"] = "application/json, text/event-stream"
        params = {"name": step["tool"], "arguments": step["arguments"]}
        request = {"jsonrpc": "2.0", "id": 1, "method": "tools/call", "params": params}
        async with self.http.post(self.server.url, json=request, headers=headers) as answer:
            return await answer.text()


if __name__ == "__main__":
    asyncio.run(acp.run_agent(Agent()))
