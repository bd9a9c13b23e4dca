"""Each adapter's way from an authentic payload to facts, against its fake provider.

An input is the JSON `[event, payload]`. It is signed as the provider would, and handed to the adapter's door.
"""

import asyncio
import json
import time
from contextlib import AsyncExitStack, contextmanager, suppress
from functools import lru_cache
from urllib.parse import urlencode

import aiohttp
from yarl import URL

from fuzz.target import Target
from tests.fakes import dingtalk, discord, github, lark, line, slack, teams, telegram, webhook, wecom, whatsapp
from wakeline.adapters.api import DoorRequest, ProviderError
from wakeline.adapters.wecom.payloads import Frame as WeComFrame
from wakeline.errors import BadRequest, Refusal
from wakeline.pipeline.inbound.facts import checked
from wakeline.testing.rig import open_rig
from wakeline.wire import json as wire_json
from wakeline.wire.facts import Outcome

_HTML = '<p><at id="0">Bot</at> <a href="https://a.example">a</a><img src="https://a.example/b"></p>'


async def _knock(rig, kind, body, headers):
    headers = {name.lower(): value for name, value in headers.items()}
    await rig.handler.handle(rig.adapter, DoorRequest(kind=kind, headers=headers, query={}, body=body.encode()))


def _with(payload, **fields):
    """What authenticates a payload is put right, so that the rest of it is read."""
    return payload | fields if isinstance(payload, dict) else payload


class DingTalk:
    fake, transport = dingtalk.FakeDingTalk, "stream"

    async def seeds(self, fake):
        content = json.dumps({"cardPrivateData": {"actionIds": ["1:Yes"]}})
        press = {"outTrackId": "card_1.a", "userId": dingtalk.MEMBER, "corpId": dingtalk.CORP, "content": content}
        messages = [fake.message("a", group=True), fake.message("a", senderStaffId=None)]
        messages += [fake.message(**sample.payload) for sample in fake.samples()]
        return [(dingtalk.PRESSES, press), *((dingtalk.MESSAGES, message) for message in messages)]

    async def deliver(self, rig, event, payload):
        await rig.adapter.inbound.ingest(event, payload)


class Discord:
    fake, transport = discord.FakeDiscord, "gateway"

    async def seeds(self, fake):
        upload = {"id": "5", "filename": "a.txt", "size": 1, "url": fake.url}
        embed = {"title": "a", "description": "b", "fields": [{"name": "c", "value": "d"}]}
        text = f"<@{fake.bot['id']}> <@&{discord.STAFF_ROLE}> <#{discord.CHANNEL}> <:a:1>"
        message = fake.write(text, attachments=[upload], embeds=[embed], referenced_message=fake.write("a"))
        fake.write("card", components=[{"components": [{"custom_id": "card_1:1"}]}])
        place = {"channel_id": discord.CHANNEL, "guild_id": discord.GUILD}
        return [
            ("MESSAGE_CREATE", message),
            ("MESSAGE_UPDATE", message | {"edited_timestamp": message["timestamp"]}),
            ("MESSAGE_DELETE_BULK", place | {"ids": ["1"]}),
            ("MESSAGE_REACTION_ADD", place | {"user_id": "1", "message_id": "2", "emoji": {"name": "👀"}}),
            ("INTERACTION_CREATE", fake.interaction(0)),
            ("CHANNEL_UPDATE", fake.rooms[discord.CHANNEL]),
        ]

    async def deliver(self, rig, event, payload):
        facts = await rig.adapter.inbound.facts_of(event, payload, bot_id=rig.fake.bot["id"], delivery_id="1")
        await rig.context.ingest(facts)


class GitHub:
    fake, transport = github.FakeGitHub, "webhook"

    async def seeds(self, fake):
        comment = {"repository": fake.repository} | fake.comment(f"@{github.LOGIN} `a`")
        on_a_line = comment | fake.comment("a", kind="pulls", path="a.py", line=1, diff_hunk="@@", in_reply_to_id=1)
        return [
            *(("issue_comment", comment | {"action": action}) for action in ("created", "edited", "deleted")),
            ("issues", comment | {"action": "opened"}),
            ("pull_request_review_comment", on_a_line),
        ]

    async def deliver(self, rig, event, payload):
        body = json.dumps(payload)
        await _knock(rig, "events", body, github.signed(body.encode(), event))


class Lark:
    fake, transport = lark.FakeLark, "webhook"

    async def seeds(self, fake):
        mention = {"key": "@_user_1", "id": {"open_id": lark.MEMBER}, "name": "Sam"}
        elements = [{"tag": "a", "text": "a", "href": "b"}, {"tag": "at", "user_id": "@_user_1"}]
        elements += [{"tag": "emotion", "emoji_type": "OK"}, {"tag": "img", "image_key": "a"}]
        first = fake.write("@_user_1 hello", mentions=[mention])
        message_id = first["event"]["message"]["message_id"]
        press = {
            "operator": {"open_id": lark.MEMBER, "tenant_key": lark.TENANT},
            "action": {"tag": "button", "value": {"card": "card_1", "value": "1"}},
            "context": {"open_message_id": message_id, "open_chat_id": lark.DIRECT},
        }
        reaction = {"reaction_type": {"emoji_type": "OK"}, "operator_type": "user", "user_id": {"open_id": "a"}}
        events = [
            first,
            fake.write({"title": "a", "content": [elements]}, kind="post", parent_id=message_id),
            fake.write({"file_key": "a", "file_name": "b"}, kind="file"),
            fake.event("card.action.trigger", **press),
            fake.event("im.message.recalled_v1", message_id=message_id, chat_id=lark.DIRECT),
            fake.event("im.message.reaction.created_v1", message_id=message_id, action_time="1", **reaction),
        ]
        return [("", event) for event in events]

    async def deliver(self, rig, event, payload):
        await rig.adapter.inbound.ingest(payload)


class Line:
    fake, transport = line.FakeLine, "webhook"

    async def seeds(self, fake):
        events = [
            *(fake.message(**sample.payload) for sample in fake.samples()),
            fake.message(f"😀 {line.MENTION} @Bo hello", line.GROUP, quotedMessageId="1"),
            fake.event("unsend", unsend={"messageId": "1"}),
            fake.event("postback", line.ROOM, postback={"data": "card_1:1"}),
        ]
        return [("", event) for event in events]

    async def deliver(self, rig, event, payload):
        body = json.dumps({"events": [payload]})
        await _knock(rig, "events", body, line.signed(body.encode()))


class Slack:
    fake, transport = slack.FakeSlack, "webhook"

    async def seeds(self, fake):
        payloads = []

        async def keep(payload):
            payloads.append(("", json.loads(json.dumps(payload))))

        fake.deliver = keep
        button = {"type": "button", "text": {"text": "Yes"}, "action_id": "card_1:1", "value": "1"}
        first = await fake.mention("hello", blocks=[{"type": "actions", "elements": [button]}])
        await fake.write("<https://a.example|a> <#C1|b>", thread=first)
        await fake.share("a.txt", b"a")
        await fake.press(first, "Yes")
        await fake.edit(first, "changed")
        await fake.remove(first)
        return payloads

    async def deliver(self, rig, event, payload):
        kind, body = "events", json.dumps(payload)
        if '"block_actions"' in body:
            kind, body = "interactions", urlencode({"payload": body})
        await _knock(rig, kind, body, slack.signed(body.encode()))


class Teams:
    fake, transport = teams.FakeTeams, "webhook"

    async def seeds(self, fake):
        file = {"contentType": "application/vnd.microsoft.teams.file.download.info", "name": "a.txt"}
        quote = {"type": "quotedReply", "quotedReply": {"messageId": "1", "senderId": "2"}}
        consent = {"type": "fileUpload", "action": "decline", "context": {"file": "1"}}
        activities = [
            fake.mention("hello"),
            fake.activity("a", attachments=[file | {"content": {"downloadUrl": fake.url}}], entities=[quote]),
            fake.activity(value={"card": "card_1", "value": "1"}, replyToId="1"),
            fake.activity(type="messageReaction", reactionsAdded=[{"type": "1f440_eyes"}], replyToId="1"),
            fake.activity(type="messageDelete"),
            fake.activity(type="invoke", name="fileConsent/invoke", value=consent, replyToId="1"),
        ]
        enclosure = {"contentType": "reference", "contentUrl": fake.url, "name": "a", "content": "{}"}
        self._notification = fake.graph_change("1", _HTML, attachments=[enclosure])
        [(self._path, message)] = fake.graph_messages.items()
        return [*(("", it) for it in activities), ("notification", self._notification), ("graph", message)]

    async def deliver(self, rig, event, payload):
        if event == "graph":
            rig.fake.graph_messages[self._path], payload = payload, self._notification
        if event in ("graph", "notification"):
            batch = {"value": [_with(payload, clientState=teams.CLIENT_STATE, tenantId=teams.TENANT)]}
            await _knock(rig, "graph", json.dumps(batch), {})
            try:
                await rig.resolve_deferred()
            finally:
                rig.context.deferred.clear()
        else:
            body = json.dumps(_with(payload, serviceUrl=rig.fake.service_url))
            await _knock(rig, "messages", body, {"authorization": _bearer(rig.fake, time.time() // 600)})


@lru_cache(maxsize=1)
def _bearer(fake, _period):
    """Signing takes longer than all the rest."""
    return fake.bearer()


class Telegram:
    fake, transport = telegram.FakeTelegram, "webhook"

    async def seeds(self, fake):
        message = fake.message(telegram.GROUP, text="/stop @someone 😀 a", reply_to_message=fake.message(text="a"))
        photo = [{"file_id": "a", "width": 1, "height": 1}]
        link = [{"type": "text_link", "offset": 0, "length": 1, "url": "https://a.example"}]
        reaction = {"user": telegram.PERSON, "old_reaction": [], "new_reaction": [{"type": "emoji", "emoji": "👀"}]}
        updates = [
            {"message": message},
            {"edited_message": message | {"edit_date": 2}},
            {"message": fake.message(photo=photo, caption="a", caption_entities=link, media_group_id="1")},
            {"message": fake.message(location={"latitude": 1.5, "longitude": 2.5})},
            {"message_reaction": message | reaction},
            {"callback_query": {"id": "1", "from": telegram.PERSON, "message": message, "data": "card_1:1"}},
        ]
        return [("", {"update_id": 1} | update) for update in updates]

    async def deliver(self, rig, event, payload):
        secret = {"x-telegram-bot-api-secret-token": rig.adapter.config.webhook_secret}
        await _knock(rig, "updates", json.dumps(payload), secret)


class WeCom:
    fake, transport = wecom.FakeWeCom, "socket"

    async def seeds(self, fake):
        press = {"eventtype": "template_card_event", "task_id": "card_1-a", "event_key": "1:Yes"}
        messages = [fake.message("a", group=True), *(fake.message(**sample.payload) for sample in fake.samples())]
        return [("aibot_event_callback", fake.message(event=press)), *(("aibot_msg_callback", it) for it in messages)]

    async def deliver(self, rig, event, payload):
        await rig.adapter.inbound.ingest(WeComFrame(cmd=event, body=payload))


class Webhook:
    fake, transport = webhook.FakeWebhook, "webhook"

    async def seeds(self, fake):
        return [("", {"type": "alert", "text": "a", "id": "1", "data": {"a": [1, 2.5]}}), ("", "plain text")]

    async def deliver(self, rig, event, payload):
        body = json.dumps(payload)
        await _knock(rig, "events", body, webhook.signed(body.encode(), "1"))


class WhatsApp:
    fake, transport = whatsapp.FakeWhatsApp, "webhook"

    async def seeds(self, fake):
        contents = [
            *(sample.payload for sample in fake.samples()),
            whatsapp.body("reaction", {"message_id": "1", "emoji": "👀"}),
            whatsapp.body("edit", {"original_message_id": "1", "message": whatsapp.body("text", {"body": "a"})}),
            whatsapp.body("revoke", {"original_message_id": "1"}),
            whatsapp.body("interactive", whatsapp.body("button_reply", {"id": "card_1:1", "title": "a"})),
        ]
        return [("", fake.change(content)) for content in contents]

    async def deliver(self, rig, event, payload):
        body = json.dumps({"entry": [{"changes": [payload]}]})
        await _knock(rig, "events", body, whatsapp.signed(body.encode()))


_KINDS = (DingTalk, Discord, GitHub, Lark, Line, Slack, Teams, Telegram, Webhook, WeCom, WhatsApp)
PROVIDERS = {it.__name__.lower(): it for it in _KINDS}


def _only(url):
    """Keeps an address in a mutated payload from being called."""

    async def guard(request, send):
        if request.url.origin() != URL(url).origin():
            raise aiohttp.ClientConnectionError("Only the fake provider may be called")
        return await send(request)

    return guard


@contextmanager
def open_provider(name, samples=None):
    provider, stack, sizes = PROVIDERS[name](), AsyncExitStack(), []

    async def ingest(facts):
        for fact in facts:
            with suppress(BadRequest):  # The gateway, too, refuses such a fact and goes on.
                sizes.append(len(wire_json.encode(checked(fact))))
        return [Outcome("accepted") for _ in facts]

    async def start():
        rig = await stack.enter_async_context(open_rig(provider.fake(provider.transport)))
        await rig.stop()
        rig.context.http = await stack.enter_async_context(aiohttp.ClientSession(middlewares=[_only(rig.fake.url)]))
        rig.context.ingest = ingest
        rig.adapter = rig.make_adapter()
        return rig, await provider.seeds(rig.fake)

    def check(data):
        sizes.clear()
        with suppress(Refusal, ProviderError):
            match wire_json.parse(data):
                case [str(event), payload]:
                    runner.run(provider.deliver(rig, event, payload))
        assert max(sizes, default=0) <= 20 * len(data) + 100_000, "A fact is far larger than its payload"
        return len(sizes)

    with asyncio.Runner() as runner:
        try:
            rig, seeds = runner.run(start())
            files = sorted((samples / name).glob("*.json")) if samples else []
            seeds += [(file.name.partition(".")[0], json.loads(file.read_bytes())) for file in files]
            yield Target(check, [json.dumps(seed).encode() for seed in seeds], takes_json=True)
        finally:
            runner.run(stack.aclose())
