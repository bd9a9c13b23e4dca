"""Follows docs/how-to/add-a-turn-tool.md in a copy of the source: one new file, and five ways to call it."""

import json
import re
import shutil
import sys
from pathlib import Path

import msgspec
import pytest
from mcp import Client as McpClient
from mcp.client.streamable_http import streamable_http_client

import wakeline
from tests.support.api import Api, direct_message
from tests.support.processes import cli
from tests.support.turns import HeldTurn
from tests.support.worker import connect
from tests.workspace.board.remote import new_http
from wakeline.agent import GatewayError, Turn
from wakeline.agent.client import Client
from wakeline.errors import NotFound
from wakeline.pipeline.tools.declaration import NoArguments, NoResult, ToolContext, turn_tool
from wakeline.testing.turn import FakeTurn
from wakeline.wire.daemon import Claimed
from wakeline.workspace.identity.callers import Caller

pytestmark = pytest.mark.sqlite_only

PAGE = (Path(__file__).parents[3] / "docs" / "how-to" / "add-a-turn-tool.md").read_text()
TOOL, HANDLER, HANDLER_TEST = re.findall(r"```python\n(.*?)```", PAGE, re.S)
CURL, COMMAND = re.findall(r"```sh\n(.*?)```", PAGE, re.S)
FOUND = {"texts": ["More tea?"]}

# Takes every kind of argument that the page describes, with a route that has both a path argument and a body.
ECHO = '''
from typing import Any, Literal
from wakeline.pipeline.tools.declaration import ToolContext, turn_tool
from wakeline.wire.turn import Body, Command
from wakeline.workspace.identity.callers import Caller

class Mixed(Body):
    number: int
    labels: list[str]
    url: str | None = None
    draft: bool = True
    state: Literal["open", "closed"] = "open"
    extra: dict[str, int] = {}

@turn_tool("POST /echoes/{number}", command=Command("echo back"))
async def echo(context: ToolContext, caller: Caller, given: Mixed) -> dict[str, Any]:
    """Returns its arguments."""
    return given.model_dump()
'''


@pytest.fixture
def source(tmp_path):
    package = shutil.copytree(Path(wakeline.__file__).parent, tmp_path / "src" / "wakeline")
    (package / "pipeline" / "tools" / "search.py").write_text(TOOL)
    return package.parent


@pytest.fixture
async def turn(source, spawn_server, options, http):
    """A turn on a gateway that runs the copy. The agent's side runs the source as it is, without the new tools."""
    (source / "wakeline" / "pipeline" / "tools" / "echo.py").write_text(ECHO)
    server = await spawn_server(PYTHONPATH=source)
    admin = Api(
        http, server.url, json.loads((await cli("workspace", "create", "T", "--json", **options)).out)["apiKey"]
    )
    agent = await admin.add_agent()
    await admin.bind()
    async with connect(agent) as worker:
        await admin.signal(direct_message("More tea?"))
        yield HeldTurn(worker, await worker.claim())


async def shell(turn, script):
    path = f"{Path(sys.executable).parent}:/usr/bin:/bin"
    done = await cli(script, program=("sh", "-c"), PATH=path, url=turn.url, turn_token=turn.key)
    assert done.status == 0, done.err
    return json.loads(done.out)


async def test_a_new_tool_is_offered_by_rest_mcp_the_cli_and_python(turn):
    assert (await shell(turn, CURL))["data"] == FOUND
    assert await turn.get("search", word="coffee") == {"texts": []}
    assert (await turn.call("GET", "search?word=tea&last=201")).status == 400

    async with new_http(headers={"Authorization": f"Bearer {turn.key}"}) as http:
        document = (await http.get(f"{turn.url}/api/openapi.json")).json()
        assert "Matches" in str(document["paths"]["/api/v1/turn/search"]["get"]["responses"]["200"])
        async with McpClient(streamable_http_client(f"{turn.url}/api/mcp", http_client=http)) as mcp:
            [listed] = [it for it in (await mcp.list_tools()).tools if it.name == "search_conversation"]
            assert (listed.description[:5], listed.annotations.read_only_hint) == ("Finds", True)
            assert (await mcp.call_tool("search_conversation", {"word": "tea"})).structured_content == FOUND

    assert await shell(turn, COMMAND) == FOUND
    given = {"number": 7, "labels": ["a", "b"], "draft": False, "state": "closed", "extra": {"x": 1}}
    flags = """--labels a --labels b --no-draft --state closed --extra '{"x": 1}'"""
    assert await shell(turn, f"wakeline turn echo back 7 {flags}") == given | {"url": None}
    in_body = {name: value for name, value in given.items() if name != "number"}
    assert await turn.post("echoes/7", in_body) == given | {"url": None}

    exec(HANDLER, page := {})
    async with Client(turn.url, turn.key) as client:
        real = Turn(client, msgspec.convert(turn.claimed, Claimed), "session")
        assert await page["handle"](real) == "More tea?"
        assert "search_conversation" in [it.name for it in await real.list_tools()]
        with pytest.raises(GatewayError, match=r"^`word`: "):
            await real.tools.search_conversation(word="")
        with pytest.raises(GatewayError, match=r"no such turn tool.*search_conversation"):
            await real.tools.serch(word="tea")


async def test_a_new_tool_is_offered_by_the_fake_turn(source):
    script = f"{HANDLER}\n{HANDLER_TEST}\nimport asyncio\nasyncio.run(test_the_handler_quotes_what_it_finds())"
    done = await cli(script, program=(sys.executable, "-c"), PYTHONPATH=source)
    assert done.status == 0, done.err


async def test_the_fake_turn_refuses_what_no_tool_could_be_or_return():
    with pytest.raises(NotFound):
        await FakeTurn().tools.search_conversation(word="tea")
    with pytest.raises(msgspec.ValidationError, match="uuid"):
        FakeTurn(results={"send_message": {"id": "1"}})


def test_a_tool_that_takes_a_context_must_be_async():
    def blocking(context: ToolContext, caller: Caller, _: NoArguments) -> NoResult:
        """Does nothing."""

    with pytest.raises(TypeError, match="be async"):
        turn_tool()(blocking)
