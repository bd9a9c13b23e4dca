"""DingTalk's official SDK against the fake, which shows that the fake speaks what the SDK speaks."""

import asyncio
import json
import sys

from tests.fakes.dingtalk import CLIENT_ID, GROUP, MEMBER, SECRET, FakeDingTalk
from tests.support.waiting import until

# The SDK blocks its loop, swallows cancellation and reads its address on import, so it gets a process of its own.
BOT = """
import asyncio, json, os, sys
import dingtalk_stream as sdk
import requests

client = sdk.DingTalkStreamClient(sdk.Credential(*sys.argv[1:]))
# These two would reach public addresses.
client.get_host_ip = lambda: "127.0.0.1"
post, fake = requests.post, os.environ["DINGTALK_OPENAPI_ENDPOINT"]
requests.post = lambda url, **more: post(url.replace("https://oapi.dingtalk.com", fake), **more)

class Messages(sdk.ChatbotHandler):
    async def process(self, callback):
        message = sdk.ChatbotMessage.from_dict(callback.data)
        if message.message_type == "picture":
            [code] = message.get_image_list()
            client.upload_to_dingtalk(requests.get(self.get_image_download_url(code)).content)
            return 200, "OK"
        self.reply_markdown("title", f"**{message.sender_staff_id}** {message.text.content.strip()}", message)
        buttons = [{"text": "Yes", "id": "yes", "request": True}]
        card = sdk.MarkdownButtonCardInstance(client, message)
        card.create_and_deliver_card(card.card_template_id, card._get_card_data("Sure?", "") | {
            "sys_full_json_obj": json.dumps({"msgButtons": buttons})})
        draft = sdk.AIMarkdownCardInstance(client, message)
        draft.card_instance_id = draft.create_and_deliver_card(draft.card_template_id, {})
        draft.ai_streaming("Nearly")
        draft.ai_finish()
        return 200, "OK"

class Presses(sdk.CallbackHandler):
    async def process(self, callback):
        press = sdk.CardCallbackMessage.from_dict(callback.data)
        print(json.dumps([press.user_id, press.content["cardPrivateData"]["actionIds"]]), flush=True)
        return 200, "OK"

client.register_callback_handler(sdk.ChatbotMessage.TOPIC, Messages())
client.register_callback_handler(sdk.CallbackHandler.TOPIC_CARD_CALLBACK, Presses())
asyncio.run(client.start())
"""


async def test_the_official_sdk_listens_replies_streams_and_moves_files():
    async with FakeDingTalk() as fake:
        environment = {"DINGTALK_OPENAPI_ENDPOINT": fake.url}
        bot = await asyncio.create_subprocess_exec(
            sys.executable, "-c", BOT, CLIENT_ID, SECRET, env=environment, stdout=asyncio.subprocess.PIPE
        )
        try:
            assert await fake.deliver({"opaque": "1"}, "ping", "SYSTEM") == {"opaque": "1"}
            await fake.say("你好")
            await fake.say("Hello", group=True)
            assert [(it.channel_id, it.text) for it in fake.delivered] == [
                *[("cidDirect1=", f"{MEMBER} 你好"), (MEMBER, "Sure?"), (MEMBER, "Nearly")],
                *[(GROUP, f"{MEMBER} Hello"), (GROUP, "Sure?"), (GROUP, "Nearly")],
            ]
            await fake.press(fake.delivered[1].id, "Yes")
            assert json.loads(await bot.stdout.readline()) == [MEMBER, ["yes"]]
            fake.files["code1"] = b"a picture"
            await fake.deliver(fake.message(msgtype="picture", content={"downloadCode": "code1"}))
            assert list((await until(lambda: fake.uploads)).values()) == [b"a picture"]
        finally:
            bot.kill()
            await bot.communicate()
