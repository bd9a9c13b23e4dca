"""The OpenAPI document describes every answer, and a client generated from it works."""

import json
import re
import shutil
import sys
from pathlib import Path

import pytest

from tests.support.needs import require
from tests.support.openapi import JSON, Document
from tests.support.processes import cli
from tests.workspace.board.surface import operations

pytestmark = pytest.mark.sqlite_only

HOW_TO = Path(__file__).parents[3] / "docs/how-to/generate-a-client.md"
# Where scripts/test installs npm packages.
NODE_MODULES = Path(sys.prefix) / "npm/node_modules"


@pytest.fixture
async def served(admin):
    return (await admin.call("GET", "/api/openapi.json")).json


def has_success_schema(operation):
    successes = {status: it for status, it in operation.spec["responses"].items() if status.startswith("2")}
    content = successes.get("200", {}).get("content", {})
    if JSON in content and "text/plain" not in content:
        schema = content[JSON]["schema"]
        return bool(schema.get("properties", {}).get("data", schema))
    return list(successes) == ["204"] or any(it["schema"] for it in content.values())


async def test_every_operation_has_a_success_schema_and_a_failure_schema(served):
    assert len(operations(served)) > 100
    assert [str(it) for it in operations(served) if not has_success_schema(it)] == []
    assert [str(it) for it in operations(served) if not it.spec["responses"]["4XX"]["content"]] == []


async def test_operations_and_components_have_readable_names(served):
    names = [it.spec["operationId"] for it in operations(served)]
    assert len(set(names)) == len(names)
    assert [name for name in names if not re.fullmatch(r"[a-z]+(_[a-z]+){1,4}", name)] == []
    assert [name for name in served["components"]["schemas"] if not re.fullmatch(r"[A-Z][A-Za-z]+", name)] == []


async def test_the_answer_check_finds_undeclared_missing_and_mistyped_fields(served, admin):
    me = await admin.get("/api/v1/me")

    def check(data):
        Document(served).check_answer("GET", "/api/v1/me", 200, JSON, json.dumps({"success": True, "data": data}))

    check(me)
    without_name = {name: value for name, value in me.items() if name != "name"}
    for wrong, field in [(me | {"password": "x"}, "password"), (without_name, "name"), (me | {"admin": 1}, "admin")]:
        with pytest.raises(AssertionError, match=f"get_me differs.*{field}"):
            check(wrong)


async def test_the_how_to_makes_a_client_that_calls_the_server_and_rejects_wrong_fields(admin, tmp_path):
    require(shutil.which("npx") and (NODE_MODULES / "openapi-typescript").exists(), "openapi-typescript")
    _install, generate, source, compile_and_run, output = re.findall(r"(?ms)^```\w+\n(.*?)^```", HOW_TO.read_text())
    folder = tmp_path / "client"
    folder.mkdir()
    (folder / "node_modules").symlink_to(NODE_MODULES)

    async def run(script):
        shell = ("env", "-C", folder, "sh", "-ec")
        return await cli(script, program=shell, url=admin.url, api_key=admin.key, NPM_CONFIG_OFFLINE="true")

    (folder / "client.mts").write_text(source)
    done = await run(generate + compile_and_run)
    assert (done.status, done.out[-len(output) :]) == (0, output), done
    assert [project["name"] for project in (await admin.get("/api/projects"))["projects"]] == ["Launch"]

    (folder / "client.mts").write_text(source.replace("{ name:", "{ nmae:").replace("data.status", "data.state"))
    refused = await run(compile_and_run)
    assert refused.status != 0
    assert "'nmae' does not exist" in refused.out
    assert "'state' does not exist" in refused.out
