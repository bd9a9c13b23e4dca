"""WeCom's official SDK against the fake, which shows that the fake speaks what the SDK speaks."""

import asyncio
import warnings

import pytest

from tests.fakes.wecom import BOT_ID, GROUP, MEMBER, SECRET, FakeWeCom
from tests.support.waiting import until

CARD = {
    "card_type": "button_interaction",
    "task_id": "task_1",
    "main_title": {"title": "Sure?"},
    "button_list": [{"text": "Yes", "key": "yes"}],
}


@pytest.fixture
def aibot(monkeypatch):
    with warnings.catch_warnings(action="ignore", category=DeprecationWarning):
        import aibot
    # The SDK always passes a TLS context, which its WebSocket library refuses for the fake's `ws://` address.
    monkeypatch.setattr(aibot.ws, "_SSL_CONTEXT", None)
    return aibot


async def test_the_official_sdk_subscribes_streams_pushes_and_decrypts(aibot):
    async with FakeWeCom() as fake:
        options = aibot.WSClientOptions(BOT_ID, SECRET, heartbeat_interval=20, ws_url=fake.config()["api_url"])
        bot, frames = aibot.WSClient(options), asyncio.Queue()
        for event in ("message.text", "message.file", "event.template_card_event"):
            bot.on(event, frames.put_nowait)
        await bot.connect()
        try:
            await fake.say("你好", group=True)
            frame = await frames.get()
            await bot.reply_stream(frame, "stream1", "Nearly", False)
            await bot.reply_stream(frame, "stream1", f"**{frame['body']['text']['content']}**", True)

            await fake.deliver(fake.message(msgtype="file", file=fake.encrypted(b"the plan")))
            frame = await frames.get()
            file = frame["body"]["file"]
            content, _ = await bot.download_file(file["url"], file["aeskey"])
            await bot.send_message(MEMBER, {"msgtype": "markdown", "markdown": {"content": content.decode()}})
            shown = [(it.channel_id, it.text) for it in fake.delivered]
            assert shown == [(GROUP, "@WakeBot 你好"), (MEMBER, "the plan")]

            await bot.reply_template_card(frame, CARD)
            await fake.press("Yes")
            await bot.update_template_card(await frames.get(), CARD | {"main_title": {"title": "Done"}})
            assert fake.cards["task_1"]["main_title"] == {"title": "Done"}
            await until(lambda: fake.pings > 3)
            assert fake.subscriptions == 1
        finally:
            bot.disconnect()
            await until(lambda: fake.socket is None)
