"""Follows docs/how-to/delegate.md."""

import re
import textwrap

import pytest

from tests.docs.pages import ROOT
from tests.support.processes import cli

PAGE = (ROOT / "docs/how-to/delegate.md").read_text(encoding="utf-8")


@pytest.mark.sqlite_only
async def test_the_desk_answers_with_the_specialists_result(spawn, options, tmp_path):
    async def wakeline(*arguments):
        return (await cli(*arguments, data=options["data"])).out

    for name, block in zip(("wakeline.toml", "desk.py"), re.findall(r"(?ms)^ *```\w+\n(.*?)^ *```", PAGE), strict=True):
        (tmp_path / name).write_text(textwrap.dedent(block))
    await (await spawn("up", "--config", "wakeline.toml", **options)).wait_for("listening on")
    sent = await cli("send", "desk", "What is the answer?", data=options["data"])
    assert (sent.status, sent.out) == (0, "The specialist says: 42\n")
    assert "I have handed part of this to `specialist`" in sent.err
    for turn_uuid in re.findall(r"(?m)^([0-9a-f-]{36})", listed := await wakeline("turns", "list")):
        assert "Hop 1: handed to specialist" in await wakeline("turns", "show", turn_uuid)
    assert listed.count("ended") == 3
