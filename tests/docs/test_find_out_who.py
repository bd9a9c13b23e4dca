"""Follows docs/how-to/find-out-who.md."""

import json
import re

import pytest

from tests.docs.pages import ROOT
from tests.support.processes import cli
from wakeline.workspace.audit.actions import ACTIONS

PAGE = (ROOT / "docs/how-to/find-out-who.md").read_text(encoding="utf-8")


@pytest.mark.sqlite_only
async def test_the_pause_is_found(spawn, options):
    await (await spawn("up", **options)).wait_for("listening on")
    commands = re.findall(r"(?m)^ *wakeline (.*)", PAGE)
    _, table, narrowed, everything = [(await cli(*it.split(), data=options["data"])).out for it in commands]
    assert re.match(r"\S+Z +Admin +cli +agent\.paused +agent\b", table.splitlines()[1])
    assert [it["action"] for it in json.loads(narrowed)] == ["agent.paused", "agent.added"]
    assert json.loads(everything)[-1]["actor"]["type"] == "server"


def test_the_reference_lists_every_action():
    page = (ROOT / "docs/reference/audit-log.md").read_text(encoding="utf-8")
    verbs = dict(re.findall(r"(?m)^\| `(\w+)` \|(.*)", page.partition("## Actions")[2]))
    assert [it for it in ACTIONS if f"`{it.split('.')[1]}`" not in verbs.get(it.split(".")[0], "")] == []
