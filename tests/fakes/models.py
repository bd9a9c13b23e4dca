"""Model APIs on loopback that play a script, for the real Claude Code and Codex programs."""

import asyncio
import contextlib
import json
import re
import time
import uuid
from collections import deque
from dataclasses import dataclass, field

from aiohttp import web

KEY = "made-up-key"
INPUT_TOKENS, OUTPUT_TOKENS = 100, 7


@dataclass
class Say:
    text: str
    after: asyncio.Event | None = None
    seconds: float = 0
    """If set, the text is streamed word by word over this time."""
    thinking: str = ""

    @property
    def pieces(self):
        return re.findall(r"\s*\S+\s*", self.text) if self.seconds else [self.text]


@dataclass
class Shell:
    command: str
    narration: str = ""


@dataclass
class WriteFile:
    path: str
    text: str


@dataclass
class Mcp:
    tool: str
    arguments: dict = field(default_factory=dict)


@dataclass
class Tool:
    """A call of one of the program's own tools."""

    name: str
    arguments: dict
    after: asyncio.Event | None = None


class OutOfQuota:
    """Stays at the head of the script until the test removes it."""


class FakeModel:
    """Each request of the agent's main loop takes the next step of `script`."""

    path: str

    def __init__(self):
        self.script = deque()
        self.requests = []
        self.first_words_at = None
        """When the latest text that has `seconds` began, on the wall clock."""
        self.other_requests = []
        """The method and path of each request to the API that is not a step of the conversation."""
        self.key = KEY
        self.refusal = lambda conversation: None
        """Given a request's conversation as JSON, returns the HTTP status with which to refuse it, if any."""
        self.unknown_models = set()
        self.strays = []
        """What the program tried to reach through its proxy. Nothing is passed on."""

    @contextlib.asynccontextmanager
    async def running(self):
        app = web.Application(client_max_size=64 << 20)
        app.router.add_post(self.path, self._handle)
        app.router.add_route("*", "/{path:.*}", self._note_other)
        runner = web.AppRunner(app, handler_cancellation=True, shutdown_timeout=0.1)
        await runner.setup()
        await web.TCPSite(runner, "127.0.0.1", 0).start()
        self.url = f"http://127.0.0.1:{runner.addresses[0][1]}"
        async with await asyncio.start_server(self._note_stray, "127.0.0.1", 0) as trap:
            self._proxy_url = f"http://127.0.0.1:{trap.sockets[0].getsockname()[1]}"
            try:
                yield self
            finally:
                await runner.cleanup()

    async def _note_other(self, request):
        self.other_requests.append(f"{request.method} {request.path}")
        return web.Response(status=404)

    async def _note_stray(self, reader, writer):
        self.strays.append(await reader.readline())
        writer.close()

    def environment(self, home):
        """Points the program here, and everything else that it might contact at a dead end."""
        proxies = dict.fromkeys(("HTTP_PROXY", "HTTPS_PROXY", "ALL_PROXY"), self._proxy_url) | {"NO_PROXY": "127.0.0.1"}
        return proxies | {name.lower(): value for name, value in proxies.items()} | self._configure(home)

    @property
    def last_input(self):
        """The whole conversation as the model last saw it."""
        body = self.requests[-1]
        return json.dumps(body.get("messages") or body["input"], ensure_ascii=False)

    async def _handle(self, request):
        if self.key not in (request.headers.get("x-api-key"), request.headers.get("Authorization", "")[7:]):
            return web.json_response(self.bad_key, status=401)
        body = await request.json()
        if body.get("max_tokens") == 1:  # Claude Code tries a model in this way before it switches to it.
            usage = {"input_tokens": 1, "output_tokens": 1}
            return web.json_response({"type": "message", "role": "assistant", "content": [], "usage": usage})
        self.requests.append(body)
        self.called_at = time.monotonic()
        if self.script and isinstance(self.script[0], OutOfQuota):
            return web.json_response(self.no_quota[1], status=self.no_quota[0])
        if body.get("model") in self.unknown_models:
            error = {"type": "not_found_error", "message": f"The model `{body['model']}` does not exist"}
            return web.json_response({"type": "error", "error": error}, status=404)
        if status := self.refusal(self.last_input):
            kind = "invalid_request_error" if status == 400 else "api_error"
            return web.json_response({"type": "error", "error": {"type": kind, "message": "Not so"}}, status=status)
        step = self.script.popleft() if self.script else Say("The script has run out.")
        if isinstance(step, Say | Tool) and step.after:
            await step.after.wait()
        events = self._events(step, body)
        if isinstance(step, Say) and step.seconds:
            return await self._stream(request, events, step.seconds / len(step.pieces))
        return web.Response(text="".join(map(_frame, events)), content_type="text/event-stream")

    async def _stream(self, request, events, pause_s):
        response = web.StreamResponse(headers={"Content-Type": "text/event-stream"})
        await response.prepare(request)
        self.first_words_at = time.time()
        for event in events:
            await response.write(_frame(event).encode())
            if event["type"] in ("content_block_delta", "response.output_text.delta"):
                await asyncio.sleep(pause_s)
        return response


def _frame(event):
    return f"event: {event['type']}\ndata: {json.dumps(event)}\n\n"


def _id(prefix):
    return f"{prefix}_{uuid.uuid4().hex}"


def _anthropic_error(kind, message):
    return {"type": "error", "error": {"type": kind, "message": message}}


class FakeAnthropic(FakeModel):
    path = "/v1/messages"
    bad_key = _anthropic_error("authentication_error", "invalid x-api-key")
    no_quota = 400, _anthropic_error("invalid_request_error", "Your credit balance is too low to access the API.")

    def _configure(self, home):
        return {
            "ANTHROPIC_BASE_URL": self.url,
            "ANTHROPIC_API_KEY": KEY,
            "CLAUDE_CODE_DISABLE_NONESSENTIAL_TRAFFIC": "1",
            "CLAUDE_CODE_ENABLE_TODO_TOOLS": "1",
            "CLAUDE_CODE_DISABLE_OFFICIAL_MARKETPLACE_AUTOINSTALL": "1",
        }

    def _events(self, step, body):
        match step:
            case Shell(command):
                call = "Bash", {"command": command}
            case WriteFile(path, text):
                call = "Write", {"file_path": path, "content": text}
            case Mcp(tool, arguments):
                call = f"mcp__wakeline__{tool}", arguments
            case Tool(name, arguments):
                call = name, arguments
            case _:
                call = None
        if call:
            block = {"type": "tool_use", "id": _id("toolu"), "name": call[0], "input": {}}
            deltas = [{"type": "input_json_delta", "partial_json": json.dumps(call[1])}]
        else:
            block, deltas = {"type": "text", "text": ""}, [{"type": "text_delta", "text": it} for it in step.pieces]
        blocks = [(block, deltas)]
        if thinking := getattr(step, "thinking", ""):
            deltas = [{"type": "thinking_delta", "thinking": thinking}, {"type": "signature_delta", "signature": "s"}]
            blocks.insert(0, ({"type": "thinking", "thinking": "", "signature": ""}, deltas))
        if narration := getattr(step, "narration", ""):
            blocks.insert(0, ({"type": "text", "text": ""}, [{"type": "text_delta", "text": narration}]))
        content = []
        for index, (block, deltas) in enumerate(blocks):
            content.append({"type": "content_block_start", "index": index, "content_block": block})
            content += [{"type": "content_block_delta", "index": index, "delta": delta} for delta in deltas]
            content.append({"type": "content_block_stop", "index": index})
        message = {"id": _id("msg"), "type": "message", "role": "assistant", "model": body["model"], "content": []}
        end = {"stop_reason": "tool_use" if call else "end_turn", "stop_sequence": None}
        return [
            {
                "type": "message_start",
                "message": message | {"usage": {"input_tokens": INPUT_TOKENS, "output_tokens": 1}},
            },
            *content,
            {"type": "message_delta", "delta": end, "usage": {"output_tokens": OUTPUT_TOKENS}},
            {"type": "message_stop"},
        ]


def _openai_error(kind, code, message):
    return {"error": {"type": kind, "code": code, "message": message}}


class FakeOpenAI(FakeModel):
    path = "/v1/responses"
    websockets = False
    """OpenAI's own API has them. Codex then connects as soon as it has a thread."""
    bad_key = _openai_error("invalid_request_error", "invalid_api_key", "Incorrect API key provided")
    no_quota = 429, _openai_error("insufficient_quota", "insufficient_quota", "You exceeded your current quota")

    def _configure(self, home):
        (home / ".codex").mkdir(exist_ok=True)
        (home / ".codex" / "config.toml").write_text(f"""
            model = "fake-model"
            model_provider = "fake"
            check_for_update_on_startup = false
            tools.update_plan.enabled = true
            analytics.enabled = false
            feedback.enabled = false
            features = {{ apps = false, plugins = false, remote_plugin = false }}
            [model_providers.fake]
            name = "Fake"
            base_url = "{self.url}/v1"
            env_key = "OPENAI_API_KEY"
            supports_websockets = {json.dumps(self.websockets)}
            request_max_retries = 0
            stream_max_retries = 0
        """)
        return {"OPENAI_API_KEY": KEY}

    def _events(self, step, body):
        def call(name, arguments, **more):
            return {
                "type": "function_call",
                "call_id": _id("call"),
                "name": name,
                "arguments": json.dumps(arguments),
            } | more

        match step:
            case Shell(command):
                item = call("exec_command", {"cmd": command, "login": False})
            case WriteFile(path, text):
                patch = f"*** Begin Patch\n*** Add File: {path}\n+{text}\n*** End Patch"
                item = call("exec_command", {"cmd": f"apply_patch <<'EOF'\n{patch}\nEOF"})
            case Mcp(tool, arguments):
                item = call(tool, arguments, namespace="mcp__wakeline")
            case Tool(name, arguments):
                item = call(name, arguments)
            case Say(text):
                content = [{"type": "output_text", "text": text}]
                item = {"type": "message", "id": _id("msg"), "role": "assistant", "content": content}
        usage = {
            "input_tokens": INPUT_TOKENS,
            "output_tokens": OUTPUT_TOKENS,
            "total_tokens": INPUT_TOKENS + OUTPUT_TOKENS,
        }
        response, writing = {"id": _id("resp")}, []
        if isinstance(step, Say):
            place = {"item_id": item["id"], "output_index": 0, "content_index": 0}
            writing = [
                {"type": "response.output_item.added", "output_index": 0, "item": item | {"content": []}},
                *({"type": "response.output_text.delta", "delta": piece, **place} for piece in step.pieces),
            ]
        if thinking := getattr(step, "thinking", ""):
            thought = {"type": "reasoning", "id": _id("rs"), "summary": []}
            delta = {"type": "response.reasoning_summary_text.delta", "delta": thinking, "summary_index": 0}
            writing[:0] = [
                {"type": "response.output_item.added", "output_index": 0, "item": thought},
                delta | {"item_id": thought["id"], "output_index": 0},
                {"type": "response.output_item.done", "output_index": 0, "item": thought},
            ]
        if narration := getattr(step, "narration", ""):
            writing = self._events(Say(narration), body)[1:-1]
        return [
            {"type": "response.created", "response": response},
            *writing,
            {"type": "response.output_item.done", "output_index": 0, "item": item},
            {"type": "response.completed", "response": response | {"usage": usage}},
        ]


class FakeAcpModel(FakeModel):
    """Hands the steps as they are to `acp_agent.py`."""

    path = "/step"
    bad_key = None
    no_quota = 429, None

    def _configure(self, home):
        return {"MODEL_URL": self.url + self.path, "MODEL_KEY": KEY}

    def _events(self, step, body):
        usage = {
            "inputTokens": INPUT_TOKENS,
            "outputTokens": OUTPUT_TOKENS,
            "totalTokens": INPUT_TOKENS + OUTPUT_TOKENS,
        }
        return [vars(step) | {"type": "step", "kind": type(step).__name__, "usage": usage, "after": None}]
