"""The Bot API, with polling and webhooks."""

import asyncio
import itertools
import json
import re
import time
from contextlib import suppress
from urllib.parse import unquote

from aiohttp import web

from tests.fakes.telegram_samples import INVISIBLE, SAMPLES
from tests.support.waiting import until
from wakeline.testing.provider import Delivered, FakeProvider

TOKEN = "7000001:made-up_Telegram-secret"
BOT = {"id": 7000001, "is_bot": True, "first_name": "Wake", "username": "wake_bot"}
PERSON = {"id": 42, "is_bot": False, "first_name": "Ada", "username": "ada"}
DIRECT = {"id": 42, "type": "private", "first_name": "Ada"}
GROUP = {"id": -1001000000001, "type": "supergroup", "title": "Ops", "is_forum": True}
TOPIC = 900
REACTIONS = {"👀", "👍", "👎", "❤", "🎉", "🔥"}


class Refused(Exception):
    def __init__(self, status, description, **parameters):
        self.status, self.description, self.parameters = status, description, parameters


def require(condition, description):
    if not condition:
        raise Refused(400, f"Bad Request: {description}")


def units(text):
    return len(text.encode("utf-16-le", "surrogatepass")) // 2


class FakeTelegram(FakeProvider):
    adapter_id = "telegram"
    transports = ("polling", "webhook")
    invisible = INVISIBLE

    def __init__(self, transport=None):
        super().__init__(transport)
        self.pending = []
        self.webhook = None
        self.calls = []
        self.refusals = []
        """Each call takes one `Refused` from the front."""
        self.migrated = {}
        self.files = {}
        self.answered = []
        self.drafts = {}
        """By chat id, the fields of the draft that shows there. The bot's next message removes it."""
        self.knows_drafts = True
        self.topics = {(GROUP["id"], TOPIC)}
        self.own_server = None
        """`remote` or `local` for a self-hosted server, which serves no files. `/disk` stands for a web server."""
        self._messages = {}
        self._numbers = itertools.count(1000)
        self._polls = 0
        self._repeats = []
        """Updates to hand out once more, as if their confirmation had been lost."""

    def routes(self):
        return [
            web.post("/bot{token}/{method}", self._serve),
            web.get("/{served:file/bot|disk/}{token}/docs/{id}", self._file),
        ]

    def samples(self):
        return SAMPLES

    async def deliver_sample(self, sample):
        await self.push(message=self.message() | sample.payload)

    async def stop_draft(self, chat=DIRECT):
        draft = self.drafts.pop(chat["id"])
        place = {key: draft[key] for key in ("draft_id", "message_thread_id") if key in draft}
        await self.push(stopped_message_generation={"chat": chat, **place})

    def config(self):
        return {"api_url": self.url, "bot_token": TOKEN, "transport": self.transport}

    def message(self, chat=DIRECT, **fields):
        message = {"message_id": next(self._numbers), "from": PERSON, "chat": chat, "date": int(time.time()), **fields}
        mentions = re.finditer(r"(/\w+)?@\w+", text := fields.get("text") or fields.get("caption") or "")
        message["entities" if "text" in fields else "caption_entities"] = [
            {"type": "bot_command" if m[1] else "mention", "offset": units(text[: m.start()]), "length": len(m[0])}
            for m in mentions
        ]
        self._messages[chat["id"], message["message_id"]] = None
        return message

    async def say(self, text):
        return await self.push(message=self.message(text=text))

    async def say_in_group(self, text, **fields):
        return await self.push(message=self.message(GROUP, text=text, **fields))

    async def press(self, index):
        """Presses a button of the latest card."""
        card = next(fields for _, fields in reversed(self.calls) if "reply_markup" in fields)
        data = card["reply_markup"]["inline_keyboard"][index][0]["callback_data"]
        message = {"message_id": card["message_id"], "chat": self._chat(card), "date": 1}
        query = {"id": str(next(self._numbers)), "from": PERSON, "message": message, "data": data}
        return await self.push(callback_query=query)

    async def push(self, **content):
        update = {"update_id": next(self._numbers), **content}

        async def deliver(first=False):
            if self.transport == "polling":
                (self.pending if first else self._repeats).append(update)
                return
            webhook = await until(lambda: self.webhook)
            async with self._post(webhook["url"], update, webhook["secret_token"]) as response:
                response.raise_for_status()
                if response.content_type == "application/json":
                    self.answered.append((await response.json())["callback_query_id"])

        await deliver(first=True)
        return deliver

    async def forge(self, text):
        update = {"update_id": next(self._numbers), "message": self.message(text=text)}
        async with self._post(self.webhook_urls["updates"], update, "wrong") as response:
            return response.status

    def _post(self, url, update, secret):
        return self.http.post(url, json=update, headers={"X-Telegram-Bot-Api-Secret-Token": secret})

    async def _file(self, request):
        if request.match_info["token"] != TOKEN or (request.match_info["served"] == "disk/") != bool(self.own_server):
            raise web.HTTPNotFound
        return web.Response(body=self.files[request.match_info["id"]])

    async def _serve(self, request):
        method, fields = request.match_info["method"], await self._fields(request)
        creates = method in ("sendMessage", "sendPhoto", "sendDocument")
        fault = self.next_fault() if creates else None
        try:
            if request.match_info["token"] != TOKEN or fault == "bad_credentials":
                raise Refused(401, "Unauthorized")
            if fault == "rate_limit":
                raise Refused(429, "Too Many Requests", retry_after=self.retry_after_s)
            if fault == "permanent":
                raise Refused(403, "Forbidden: bot was blocked by the user")
            if self.refusals:
                raise self.refusals.pop(0)
            result = await (self._create(method, fields) if creates else self._perform(method, fields))
        except Refused as refused:
            body = {"ok": False, "error_code": refused.status, "description": refused.description}
            return web.json_response({**body, "parameters": refused.parameters}, status=refused.status)
        self.calls.append((method, fields))
        if fault == "reset_after_accept":
            return self.reset(request)
        return web.json_response({"ok": True, "result": result})

    @staticmethod
    async def _fields(request):
        if request.content_type == "application/json":
            return await request.json()
        fields = dict(await request.post())
        for name, value in fields.items():
            if isinstance(value, web.FileField):
                with value.file:
                    fields[name] = (unquote(value.filename), value.file.read())
            elif name not in ("text", "caption"):
                with suppress(ValueError):
                    fields[name] = json.loads(value)
        return fields

    def _chat(self, fields):
        if moved := self.migrated.get(str(fields["chat_id"])):
            raise Refused(400, "Bad Request: group chat was upgraded to a supergroup chat", migrate_to_chat_id=moved)
        chat = {str(chat["id"]): chat for chat in (DIRECT, GROUP)}.get(str(fields["chat_id"]))
        require(chat, "chat not found")
        topic = fields.get("message_thread_id")
        require(topic is None or (chat["id"], topic) in self.topics, "message thread not found")
        return chat

    @staticmethod
    def _text(fields, uploads=False):
        text = fields.get("caption" if uploads else "text", "")
        require(uploads or text.strip(), "message text is empty")
        require(units(text) <= (1024 if uploads else 4096), "message is too long")
        for entity in fields.get("caption_entities" if uploads else "entities", []):
            require(entity["offset"] + entity["length"] <= units(text), "can't parse entities: out of range")
            require(re.match(r"https?://[\w-]+\.", entity.get("url", "http://a.b")), "entity URL is invalid")
        return text

    async def _create(self, method, fields):
        chat, text = self._chat(fields), self._text(fields, method != "sendMessage")
        if quote := fields.get("reply_parameters"):
            known = (chat["id"], quote["message_id"]) in self._messages
            require(known or quote.get("allow_sending_without_reply"), "message to be replied not found")
        for row in fields.get("reply_markup", {}).get("inline_keyboard", []):
            require(all(0 < len(button["callback_data"].encode()) <= 64 for button in row), "BUTTON_DATA_INVALID")
        require(method != "sendPhoto" or fields["photo"][1].startswith(b"\x89PNG"), "IMAGE_PROCESS_FAILED")
        number = fields["message_id"] = next(self._numbers)
        topic = fields.get("message_thread_id")
        delivered = Delivered(str(number), str(chat["id"]), text, topic and f"topic:{topic}")
        self._messages[chat["id"], number] = delivered
        self.drafts.pop(chat["id"], None)
        await self.accept(delivered)
        return {"message_id": number, "from": BOT, "chat": chat, "date": int(time.time()), "text": text}

    async def _perform(self, method, fields):
        key = (self._chat(fields)["id"], fields.get("message_id")) if "chat_id" in fields else None
        match method:
            case "getMe":
                return {**BOT, "can_read_all_group_messages": True}
            case "getUpdates":
                return await self._get_updates(fields)
            case "getWebhookInfo":
                return {"url": self.webhook["url"] if self.webhook else "", "pending_update_count": len(self.pending)}
            case "setWebhook" | "deleteWebhook":
                require(re.fullmatch(r"[\w-]{1,256}", fields.get("secret_token", "x")), "secret token is invalid")
                self.webhook = fields if method == "setWebhook" else None
                if fields.get("drop_pending_updates"):
                    self.pending.clear()
            case "getFile":
                require(fields["file_id"] in self.files, "invalid file_id")
                folder = f"/var/lib/telegram-bot-api/{TOKEN}/" if self.own_server == "local" else ""
                return {"file_id": fields["file_id"], "file_path": f"{folder}docs/{fields['file_id']}"}
            case "sendMessageDraft" if self.knows_drafts:
                require(self._chat(fields)["type"] == "private", "TEXTDRAFT_PEER_INVALID")
                require(isinstance(fields["chat_id"], int) and fields.get("draft_id"), "RANDOM_ID_INVALID")
                self._text(fields)
                self.drafts[key[0]] = fields
            case "editMessageText":
                require(self._messages.get(key), "message to edit not found")
                require(self._messages[key].text != self._text(fields), "message is not modified")
                self._messages[key].text = fields["text"]
                return {"message_id": key[1], "chat": self._chat(fields), "date": 1}
            case "deleteMessage":
                require(key in self._messages, "message to delete not found")
                if gone := self._messages.pop(key):
                    self.delivered.remove(gone)
            case "setMessageReaction":
                require(key in self._messages, "message to react not found")
                require(fields["reaction"][0]["emoji"] in REACTIONS, "REACTION_INVALID")
            case "answerCallbackQuery":
                self.answered.append(fields["callback_query_id"])
            case "sendChatAction":
                require(fields["action"] == "typing", "wrong parameter action in request")
            case _:
                raise Refused(404, "Not Found: method not found")
        return True

    async def _get_updates(self, fields):
        if self.webhook:
            raise Refused(409, "Conflict: can't use getUpdates method while webhook is active")
        self._polls += 1
        wanted = fields.get("allowed_updates")
        poll = self._polls
        self.pending[:] = [update for update in self.pending if update["update_id"] >= fields.get("offset", 0)]
        with suppress(TimeoutError):
            async with asyncio.timeout(min(fields.get("timeout", 0), 50)):
                await until(lambda: self.pending or self._repeats or poll != self._polls, 60)
        if poll != self._polls:
            raise Refused(409, "Conflict: terminated by other getUpdates request")
        repeats, self._repeats = self._repeats, []
        self.pending[:] = [update for update in self.pending if not wanted or update.keys() & wanted]
        return repeats + self.pending[:100]
