"""Content and files reach each kind of runner, through the real daemon."""

import base64
import random
import re
import struct
import zlib

import pytest

from tests.agent.daemon.coder import only
from tests.fakes.models import Mcp, Say
from tests.fakes.slack import DM
from tests.support.waiting import until

pytestmark = pytest.mark.sqlite_only


def png(side=16, seed=0):
    def chunk(kind, data):
        return struct.pack(">I", len(data)) + kind + data + struct.pack(">I", zlib.crc32(kind + data))

    noise = random.Random(seed)
    rows = b"".join(b"\0" + noise.randbytes(3 * side) for _ in range(side))
    header = struct.pack(">IIBBBBB", side, side, 8, 2, 0, 0, 0)
    return b"\x89PNG\r\n\x1a\n" + chunk(b"IHDR", header) + chunk(b"IDAT", zlib.compress(rows)) + chunk(b"IEND", b"")


def images_in(value):
    """The images in a request to a model API, in the forms of Anthropic, OpenAI and ACP."""
    match value:
        case {"type": "image", "source": {"data": data}} | {"type": "image", "data": data}:
            return [base64.b64decode(data)]
        case {"type": "input_image", "image_url": url}:
            return [base64.b64decode(url.partition(",")[2])]
        case dict() | list():
            return [it for item in (value.values() if isinstance(value, dict) else value) for it in images_in(item)]
    return []


async def test_the_echo_runner_repeats_a_bare_forward(desk):
    await desk.start("--runner", "echo")
    await desk.slack.write("", channel=DM, attachments=[{"is_share": True, "text": "row 40"}])
    [reply] = await desk.slack.wait_for_delivered(1)
    assert "forwarded message" in reply.text and reply.text.endswith("> row 40")


async def test_a_command_can_follow_the_prompts_directions(desk):
    script = r"""grep -o 'wakeline turn [am][^`]*' | sort -u | while read -r line; do $line | tail -c 150; done"""
    await desk.slack.share("notes.txt", b"the file's words")
    await desk.slack.say("word " * 1000 + "the last words")
    await desk.start("--", "echo", "noted")
    await desk.hears("noted")
    await desk.stop_daemons()
    await desk.start("--", "sh", "-c", script)
    await desk.slack.say("again")
    await until(lambda: any("the file's words" in text and "the last words" in text for text in desk.heard))


@only("claude", "codex")
async def test_a_model_sees_an_earlier_messages_image_by_asking(coder, desk):
    await coder.start()
    coder.model.script.append(Say("Got it"))
    await desk.slack.share("shot.png", png())
    await desk.hears("Got it")
    uuid = re.search(r"wakeline turn attachment (\S+)", coder.model.last_input)[1]
    before = images_in(coder.model.requests[-1])
    await coder.ask("Look again", Mcp("read_attachment", {"entry_uuid": uuid}), Say("Seen"))
    await desk.hears("Seen")
    assert images_in(coder.model.requests[-1]) == [*before, png()]


async def test_a_model_sees_an_attached_image_once(coder, desk):
    await coder.start()
    for answer, name, content in (("Seen", "shot", png()), ("Read", "notes.png", b"not an image")):
        coder.model.script.append(Say(answer))
        await desk.slack.share(name, content)
        await desk.hears(answer)
        assert images_in(coder.model.requests[-1]) == [png()]


@only("claude", "codex")
async def test_a_large_image_fits_the_apis_limit_and_a_broken_one_is_not_sent(coder, desk):
    await coder.start()
    for answer, content in (("Large", png(side=1500)), ("Broken", png()[:40])):
        coder.model.script.append(Say(answer))
        await desk.slack.share("shot.png", content)
        await desk.hears(answer)
        [image] = images_in(coder.model.requests[-1])
        assert len(base64.b64encode(image)) < {"claude": 5 << 20, "codex": 20 << 20}[coder.name]


@only("acp")
async def test_an_agent_that_declares_no_images_gets_the_path(coder, desk):
    await coder.start(BLIND="1")
    coder.model.script.append(Say("Noted"))
    await desk.slack.share("shot.png", png())
    await desk.hears("Noted")
    assert "1-shot.png" in coder.model.last_input and images_in(coder.model.requests[-1]) == []
