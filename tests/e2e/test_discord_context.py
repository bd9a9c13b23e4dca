"""What a Discord user sees around their question reaches the agent."""

import pytest

from tests.fakes.discord import BOT, CHANNEL, GUILD, FakeDiscord
from tests.fakes.discord_samples import BO, CARD, forwarding
from tests.support.turns import HeldTurn
from tests.support.waiting import until

pytestmark = pytest.mark.sqlite_only
ASK = f"<@{BOT['id']}> what do you think?"


@pytest.fixture
async def discord(site):
    fake = await site.connect(FakeDiscord(), settle_ms=0)
    await until(lambda: fake.session)
    return fake


async def post(discord, *arguments, **fields):
    message = discord.write(*arguments, **fields)
    await discord.dispatch("MESSAGE_CREATE", message)
    return message


@pytest.mark.parametrize("in_forum", [False, True])
async def test_a_thread_that_began_earlier_is_read_back(site, discord, in_forum):
    if in_forum:
        thread = discord.add_thread(name="Release date")
        discord.write("shall we move it?", thread, BO, id=thread)
    else:
        thread = discord.add_thread(discord.write("shall we move it?", author=BO)["id"])
        discord.write("", thread, type=21)
    discord.write("only if the fix is merged", thread, BO)
    await post(discord, ASK, thread)
    prompt = (await site.worker.claim())["prompt"]
    assert all(words in prompt for words in ("shall we move it?", "only if the fix", "what do you think"))
    assert ("Release date" in prompt) == in_forum and "missing" not in prompt and "notice" not in prompt
    assert len(await site.listed("turns")) == 1


@pytest.mark.parametrize("shown_as", ["attachment", "forward", "component"])
async def test_a_reply_brings_the_file_of_the_message_replied_to(site, discord, shown_as):
    discord.files["1"], url = b"we agreed", f"{discord.url}/files/1"
    attached = {"attachments": [{"id": "1", "filename": "minutes.txt", "url": url}]}
    component = {"type": 13, "name": "minutes.txt", "file": {"url": url, "attachment_id": "1"}}
    fields = {"attachment": attached, "forward": forwarding(**attached), "component": {"components": [component]}}
    original = discord.messages[discord.write("", author=BO, **fields[shown_as])["id"]]
    reference = {"message_id": original["id"], "channel_id": CHANNEL, "guild_id": GUILD}
    await post(discord, ASK, type=19, message_reference=reference, referenced_message=original)
    turn = HeldTurn(site.worker, await site.worker.claim())
    [file] = turn.claimed["events"][0]["data"]["entry"]["attachments"]
    assert "minutes.txt" in turn.claimed["prompt"] and (await turn.call("GET", file["path"])).text == "we agreed"


async def test_a_late_link_preview_is_kept_and_wakes_nobody_again(site, discord):
    message = await post(discord, ASK)
    await site.worker.answer()
    await discord.dispatch("MESSAGE_UPDATE", {**message, "embeds": [{**CARD, "type": "link"}]})
    await post(discord, f"<@{BOT['id']}> and now?", discord.add_thread(message["id"]))
    prompt = (await site.worker.claim())["prompt"]
    assert "and now?" in prompt and "db-2 is nearly full" in prompt and len(await site.listed("turns")) == 2
