"""Slack's Web API, Events API and Socket Mode, for one app in one workspace."""

import asyncio
import hmac
import json
import re
import time
import uuid
from importlib.resources import files
from urllib.parse import urlencode

from aiohttp import web

from tests.fakes import slack_samples
from tests.support.waiting import until
from wakeline.testing.provider import Delivered, FakeProvider

BOT_TOKEN, APP_TOKEN, SIGNING_SECRET = "xoxb-made-up-bot", "xapp-made-up-app", "made-up-signing-secret"
# The public samples use these ids too.
TEAM, BOT, BOT_ID, MEMBER, CHANNEL = "T00FAKE00AA", "U00FAKEBOT01", "B00FAKEBOT01", "U00FAKEUSER1", "C00FAKECHAN1"
GUEST, OUTSIDER, DM = "UGUEST", "UOUTSIDER", "D0A5319PS02"

SCOPE_OF = {
    "assistant.threads.setStatus": "chat:write",
    "chat.appendStream": "chat:write",
    "chat.delete": "chat:write",
    "chat.startStream": "chat:write",
    "chat.stopStream": "chat:write",
    "chat.postMessage": "chat:write",
    "chat.update": "chat:write",
    "conversations.history": "channels:history",
    "conversations.replies": "channels:history",
    "files.completeUploadExternal": "files:write",
    "files.getUploadURLExternal": "files:write",
    "files.info": "files:read",
    "reactions.add": "reactions:write",
    "users.conversations": "channels:read",
    "users.info": "users:read",
}
OTHER_SCOPES = "app_mentions:read groups:history groups:read im:history im:read mpim:history mpim:read"
# Slack takes the short names of the emoji-data set.
_EMOJI_DATA = files("wakeline.adapters.slack").joinpath("emoji_names.txt").read_text("utf-8").splitlines()[2:]
STANDARD_EMOJI = frozenset(name for line in _EMOJI_DATA for name in line.split(" ")[1:])


def signed(body, *, secret=SIGNING_SECRET, at=None):
    at = int(time.time()) if at is None else at
    digest = hmac.digest(secret.encode(), f"v0:{at}:".encode() + body, "sha256")
    return {"x-slack-request-timestamp": str(at), "x-slack-signature": f"v0={digest.hex()}"}


def callback(event):
    return {
        "type": "event_callback",
        "team_id": TEAM,
        "event_id": f"Ev{uuid.uuid4().hex[:12].upper()}",
        "event": event,
        "authorizations": [{"team_id": TEAM, "user_id": BOT, "is_bot": True}],
    }


def escape(text):
    return text.replace("&", "&amp;").replace("<", "&lt;").replace(">", "&gt;")


class Refusal(Exception):
    """Answered as `ok: false`."""


class FakeSlack(FakeProvider):
    """`say` writes in a direct message; `mention` and `write` reach channels and threads."""

    adapter_id = "slack"
    transports = ("webhook", "socket")
    invisible = slack_samples.INVISIBLE

    def __init__(self, transport=None):
        super().__init__(transport)
        self.users = {
            BOT: {"name": "agent", "team_id": TEAM, "is_bot": True},
            MEMBER: {"name": "sam", "real_name": "Sam Member", "team_id": TEAM},
            GUEST: {"name": "guest", "team_id": TEAM, "is_restricted": True},
            OUTSIDER: {"name": "outsider", "team_id": "TOTHER"},
        }
        self.scopes = {*SCOPE_OF.values(), *OTHER_SCOPES.split(), "reactions:read"}
        self.channels = {CHANNEL: [], DM: []}
        """The messages of each channel that the app is in, oldest first."""
        self.reactions = []
        self.emoji = set(STANDARD_EMOJI)
        """The names that the workspace knows, to which a test may add custom ones."""
        self.statuses = {}
        """The app's status by channel and thread."""
        self._streams = {}
        """By `ts`: whether an open stream takes `chunks` or `markdown_text`, or the error that ended it."""
        self.files = {}
        self.calls = []
        self.errors = {}
        """Error codes by method: each call takes one from the left."""
        self.page_size = 100
        self.socket = None
        self.acknowledged = []
        self._last_ts = 0

    def routes(self):
        return [
            web.post("/api/{method}", self._api),
            web.get("/socket", self._socket),
            web.post("/upload/{id}", self._upload),
            web.get("/files/{id}", self._download),
        ]

    def config(self):
        way_in = {"app_token": APP_TOKEN} if self.transport == "socket" else {"signing_secret": SIGNING_SECRET}
        return {"api_url": f"{self.url}/api", "bot_token": BOT_TOKEN, **way_in}

    # What people do.

    async def say(self, text):
        return await self.emit({**self.record(escape(text), channel=DM), "channel": DM, "channel_type": "im"})

    async def forge(self, text):
        event = {"type": "message", "channel": DM, "user": MEMBER, "ts": self._ts(), "text": escape(text)}
        return await self.post("events", json.dumps(callback(event)).encode(), secret="another secret")

    def samples(self):
        return slack_samples.SAMPLES

    async def deliver_sample(self, sample):
        await self.emit({"type": "message", "channel": DM, "user": MEMBER, "ts": self._ts(), **sample.payload})

    def as_seen(self, text):
        return _unescape(re.sub(r"<[@#!][^>]*>|(?<=<)[^>|]*\|", "", text))

    def record(self, text, *, channel=CHANNEL, user=MEMBER, thread=None, **more):
        """Adds a message to the history without telling the app, as happens while its socket is down."""
        message = {"type": "message", "ts": self._ts(), "user": user, "text": text, **more}
        if thread:
            message["thread_ts"] = thread
            if root := self.find(channel, thread):
                root.update(thread_ts=thread, latest_reply=message["ts"])
        self.channels.setdefault(channel, []).append(message)
        return message

    async def write(self, text, *, channel=CHANNEL, **more):
        """Returns the message's id. `text` is in Slack's own format."""
        event = {**self.record(text, channel=channel, **more), "channel": channel}
        await self.emit({**event, "channel_type": "im" if channel.startswith("D") else "channel"})
        if f"<@{BOT}>" in text and not channel.startswith("D"):
            await self.emit({**event, "type": "app_mention"})
        return event["ts"]

    async def mention(self, text, **more):
        return await self.write(f"<@{BOT}> {escape(text)}", **more)

    async def share(self, name, content, *, channel=DM):
        self.files[file_id := f"F{len(self.files)}"] = {"name": name, "content": content}
        return await self.write("", channel=channel, subtype="file_share", files=[self._file(file_id)])

    async def edit(self, ts, text, *, channel=CHANNEL):
        message = self.find(channel, ts)
        previous = dict(message)
        message.update(text=text, edited={"user": message["user"], "ts": self._ts()})
        await self._notice("message_changed", channel, message=message, previous_message=previous)

    async def remove(self, ts, *, channel=CHANNEL):
        self.channels[channel].remove(self.find(channel, ts))
        await self._notice("message_deleted", channel, deleted_ts=ts)

    def buttons(self, channel, ts):
        """By label."""
        blocks = [block for block in self.find(channel, ts).get("blocks") or () if block["type"] == "actions"]
        return {button["text"]["text"]: button for block in blocks for button in block["elements"]}

    async def press(self, ts, label, *, channel=CHANNEL, user=MEMBER):
        message = self.find(channel, ts)
        container = {"type": "message", "channel_id": channel, "message_ts": ts, "thread_ts": message.get("thread_ts")}
        payload = {
            "type": "block_actions",
            "user": {"id": user},
            "trigger_id": uuid.uuid4().hex,
            "container": container,
            "actions": [self.buttons(channel, ts)[label]],
        }
        await self.deliver(payload)

    def end_stream(self, ts, error="message_not_in_streaming_state", *, channel=CHANNEL):
        """As after about five minutes, or with `stopped_by_user`."""
        self._streams[ts] = error
        self.find(channel, ts)["streaming_state"] = "errored"

    def find(self, channel, ts):
        return next((message for message in self.channels[channel] if message["ts"] == ts), None)

    # How it reaches the app.

    async def emit(self, event):
        payload = callback(event)
        await self.deliver(payload)
        return lambda: self.deliver(payload)

    async def deliver(self, payload):
        """Returns once the app has acknowledged it."""
        interactive = payload["type"] == "block_actions"
        if self.transport == "socket":
            while not await self._offer("interactive" if interactive else "events_api", payload):
                pass
            return
        body = urlencode({"payload": json.dumps(payload)}) if interactive else json.dumps(payload)
        status = await self.post("interactions" if interactive else "events", body.encode())
        assert 200 <= status < 300, f"The door answered {status}"

    async def post(self, kind, body, *, secret=SIGNING_SECRET):
        content_type = "application/json" if kind == "events" else "application/x-www-form-urlencoded"
        headers = signed(body, secret=secret) | {"content-type": content_type}
        async with self.http.post(self.webhook_urls[kind], data=body, headers=headers) as response:
            return response.status

    async def connected(self):
        await until(lambda: self.socket is not None)
        return self.socket

    async def _offer(self, kind, payload):
        socket, envelope_id = await self.connected(), uuid.uuid4().hex
        try:
            await socket.send_json({"type": kind, "envelope_id": envelope_id, "payload": payload})
        except ConnectionError:
            await asyncio.sleep(0.01)
        else:
            await until(lambda: envelope_id in self.acknowledged or self.socket is not socket)
        return envelope_id in self.acknowledged

    async def _notice(self, subtype, channel, **more):
        await self.emit({"type": "message", "subtype": subtype, "channel": channel, "ts": self._ts(), **more})

    async def _socket(self, request):
        if request.query.get("ticket") != "made-up-ticket":
            return web.Response(status=401)
        socket = web.WebSocketResponse()
        await socket.prepare(request)
        await socket.send_json({"type": "hello", "num_connections": 1})
        self.socket = socket
        try:
            async for frame in socket:
                self.acknowledged.append(frame.json()["envelope_id"])
        finally:
            if self.socket is socket:
                self.socket = None
        return socket

    # The Web API.

    async def _api(self, request):
        method, form = request.match_info["method"], {**request.query, **await request.post()}
        self.calls.append(method)
        fault = None
        try:
            token = APP_TOKEN if method == "apps.connections.open" else BOT_TOKEN
            if request.headers.get("Authorization") != f"Bearer {token}":
                raise Refusal("invalid_auth")
            if method in SCOPE_OF and SCOPE_OF[method] not in self.scopes:
                raise Refusal("missing_scope")
            if method in ("chat.postMessage", "chat.startStream", "files.completeUploadExternal"):
                fault = self.next_fault()
            error = self.errors[method].pop(0) if self.errors.get(method) else None
            if fault == "rate_limit" or error == "ratelimited":
                headers = {"Retry-After": str(self.retry_after_s)}
                return web.json_response({"ok": False, "error": "ratelimited"}, status=429, headers=headers)
            if error := error or {"permanent": "is_archived", "bad_credentials": "token_revoked"}.get(fault):
                raise Refusal(error)
            answer = {"ok": True, **await getattr(self, "_" + method.replace(".", "_").lower())(form)}
        except Refusal as refusal:
            return web.json_response({"ok": False, "error": str(refusal)})
        headers = {"X-OAuth-Scopes": ",".join(sorted(self.scopes))}
        return self.reset(request) if fault else web.json_response(answer, headers=headers)

    async def _auth_test(self, _):
        return {"user_id": BOT, "bot_id": BOT_ID, "team_id": TEAM, "user": "agent", "team": "Example"}

    async def _apps_connections_open(self, _):
        return {"url": f"{self.url.replace('http', 'ws')}/socket?ticket=made-up-ticket"}

    async def _users_info(self, form):
        if form["user"] not in self.users:
            raise Refusal("user_not_found")
        return {"user": {"id": form["user"], **self.users[form["user"]]}}

    async def _users_conversations(self, form):
        return self._page("channels", [{"id": channel} for channel in self.channels], form)

    async def _conversations_history(self, form):
        top = [item for item in self._messages(form) if item.get("thread_ts", item["ts"]) == item["ts"]]
        return self._history(top[::-1], form)

    async def _conversations_replies(self, form):
        return self._history(
            [item for item in self._messages(form) if item.get("thread_ts", item["ts"]) == form["ts"]], form
        )

    async def _chat_postmessage(self, form):
        if form["channel"] in self.users:
            form["channel"] = DM
        self._messages(form)
        content, seen = _content(form)
        metadata = json.loads(form.get("metadata", "null"))
        return await self._create(form["channel"], form.get("thread_ts"), seen, metadata=metadata, **content)

    async def _chat_update(self, form):
        message = self._target(form, "ts")
        if message.get("streaming_state") == "in_progress":
            raise Refusal("streaming_state_conflict")
        if len(form["text"]) > 4000:
            raise Refusal("msg_too_long")
        content, seen = _content(form)
        message.update(content)
        next(item for item in self.delivered if item.id == message["ts"]).text = seen
        return {"ts": message["ts"]}

    async def _chat_delete(self, form):
        self._messages(form).remove(self._target(form, "ts"))
        self.delivered[:] = [item for item in self.delivered if item.id != form["ts"]]
        return {}

    async def _chat_startstream(self, form):
        self._messages(form)
        if not self.find(form["channel"], form.get("thread_ts")):
            raise Refusal("invalid_thread_ts")
        for name in ("recipient_user_id", "recipient_team_id"):
            if not (form["channel"].startswith("D") or form.get(name)):
                raise Refusal(f"missing_{name}")
        if form.get("task_display_mode", "timeline") not in ("timeline", "plan") or "metadata" in form:
            raise Refusal("invalid_arguments")
        content = _streamed({"text": "", "blocks": []}, form)
        seen = _seen_in_stream(content)
        answer = await self._create(form["channel"], form["thread_ts"], seen, streaming_state="in_progress", **content)
        self._streams[answer["ts"]] = "chunks" if "chunks" in form else "markdown_text"
        return answer

    async def _chat_appendstream(self, form):
        if not (form.get("markdown_text") or form.get("chunks")):
            raise Refusal("no_text")
        return self._extend_stream(form)

    async def _chat_stopstream(self, form):
        answer = self._extend_stream(form)
        self._streams.pop(form["ts"])
        self._target(form, "ts").update(streaming_state="completed", metadata=json.loads(form.get("metadata", "null")))
        return answer

    def _extend_stream(self, form):
        message, mode = self._target(form, "ts"), self._streams.get(form["ts"], "message_not_in_streaming_state")
        if mode not in ("chunks", "markdown_text"):
            raise Refusal(mode)
        if ("markdown_text" if mode == "chunks" else "chunks") in form:
            raise Refusal("streaming_mode_mismatch")
        message.update(_streamed(message, form))
        next(item for item in self.delivered if item.id == message["ts"]).text = _seen_in_stream(message)
        return {"channel": form["channel"], "ts": message["ts"]}

    async def _assistant_threads_setstatus(self, form):
        self._messages({"channel": form["channel_id"]})
        if not self.find(form["channel_id"], form.get("thread_ts")):
            raise Refusal("invalid_thread_ts")
        self.statuses.pop(thread := (form["channel_id"], form["thread_ts"]), None)
        if form["status"]:
            self.statuses[thread] = form["status"]
        return {}

    async def _reactions_add(self, form):
        reaction = (self._target(form, "timestamp")["ts"], form["name"])
        if re.sub(r"::skin-tone-[2-6]$", "", form["name"]) not in self.emoji:
            raise Refusal("invalid_name")
        if reaction in self.reactions:
            raise Refusal("already_reacted")
        self.reactions.append(reaction)
        return {}

    async def _files_info(self, form):
        if form["file"] not in self.files:
            raise Refusal("file_not_found")
        return {"file": self._file(form["file"])}

    async def _files_getuploadurlexternal(self, form):
        self.files[file_id := f"F{len(self.files)}"] = {"name": form["filename"], "length": int(form["length"])}
        return {"file_id": file_id, "upload_url": f"{self.url}/upload/{file_id}"}

    async def _files_completeuploadexternal(self, form):
        self._messages({"channel": form["channel_id"]})
        file_id = json.loads(form["files"])[0]["id"]
        if len(self.files[file_id].get("content", b"")) != self.files[file_id]["length"]:
            raise Refusal("file_not_found")
        text = form.get("initial_comment", "")
        await self._create(
            form["channel_id"], form.get("thread_ts"), _unescape(text), text=text, files=[self._file(file_id)]
        )
        return {"files": [{"id": file_id}]}

    async def _upload(self, request):
        self.files[request.match_info["id"]]["content"] = await request.read()
        return web.Response(text="OK")

    async def _download(self, request):
        if request.headers.get("Authorization") != f"Bearer {BOT_TOKEN}":
            return web.Response(status=403)
        return web.Response(body=self.files[request.match_info["id"]]["content"])

    async def _create(self, channel, thread, seen, **content):
        message = self.record(channel=channel, user=BOT, bot_id=BOT_ID, thread=thread, **content)
        self.statuses.pop((channel, thread), None)
        await self.accept(Delivered(message["ts"], channel, seen, thread))
        return {"channel": channel, "ts": message["ts"]}

    def _file(self, file_id):
        file = self.files[file_id]
        url = f"{self.url}/files/{file_id}"
        return {"name": file["name"], "size": len(file["content"]), "mimetype": "text/plain", "url_private": url}

    def _messages(self, form):
        if form["channel"] not in self.channels:
            raise Refusal("channel_not_found")
        return self.channels[form["channel"]]

    def _target(self, form, field):
        self._messages(form)
        if not (message := self.find(form["channel"], form[field])):
            raise Refusal("message_not_found")
        return message

    def _history(self, messages, form):
        hidden = {} if form.get("include_all_metadata") == "true" else {"metadata": None}
        shown = [message | hidden for message in messages if float(message["ts"]) > float(form.get("oldest", 0))]
        return self._page("messages", shown, form)

    def _page(self, name, items, form):
        start = int(form.get("cursor", 0))
        end = start + min(int(form.get("limit", 100)), self.page_size)
        return {name: items[start:end], "response_metadata": {"next_cursor": str(end) if end < len(items) else ""}}

    def _ts(self):
        self._last_ts = max(self._last_ts + 1, time.time_ns() // 1000)
        return f"{self._last_ts // 10**6}.{self._last_ts % 10**6:06d}"


def _unescape(text):
    return text.replace("&lt;", "<").replace("&gt;", ">").replace("&amp;", "&")


def _streamed(message, form):
    """The message's text and blocks with a stream call's content added."""
    if "chunks" in form and "markdown_text" in form:
        raise Refusal("cannot_provide_both_markdown_text_and_chunks")
    text, blocks = message["text"] + form.get("markdown_text", ""), json.loads(json.dumps(message["blocks"]))
    for chunk in json.loads(form.get("chunks", "[]")):
        if chunk["type"] == "markdown_text":
            text += chunk["text"]
        elif chunk["type"] == "blocks":
            blocks += chunk["blocks"]
        elif chunk["type"] not in ("plan_update", "task_update") or not 0 < len(chunk["title"]) <= 256:
            raise Refusal("invalid_chunks")
        else:
            if not (plan := next((block for block in blocks if block["type"] == "plan"), None)):
                blocks.append(plan := {"type": "plan", "title": "Thinking", "tasks": []})
            if chunk["type"] == "plan_update":
                plan["title"] = chunk["title"]
            else:
                tasks = {task["task_id"]: task for task in plan["tasks"]}
                tasks[chunk["id"]] = {"task_id": chunk["id"], "title": chunk["title"], "status": chunk["status"]}
                plan["tasks"] = list(tasks.values())
    if len(text) > 12_000:
        raise Refusal("msg_too_long")
    if not _plans_are_valid(blocks):
        raise Refusal("invalid_chunks")
    return {"text": text, "blocks": blocks}


def _seen_in_stream(message):
    return message["text"] or "".join(block["title"] for block in message["blocks"] if block["type"] == "plan")


def _plans_are_valid(blocks):
    tasks = [task for block in blocks if block["type"] == "plan" for task in block["tasks"]]
    return len({task["task_id"] for task in tasks}) == len(tasks) <= 50 and all(
        task["title"] and task["status"] in ("pending", "in_progress", "complete", "error") for task in tasks
    )


def _content(form):
    """The fields to store, and the text that a reader sees."""
    text, blocks = form.get("text", ""), json.loads(form.get("blocks", "[]"))
    markdown = "".join(block["text"] for block in blocks if block["type"] == "markdown")
    sections = [block["text"]["text"] for block in blocks if block["type"] == "section"]
    rows = [block["elements"] for block in blocks if block["type"] == "actions"]
    names = [button["action_id"] for row in rows for button in row]
    if not (text or markdown):
        raise Refusal("no_text")
    if len(markdown) > 12_000:
        raise Refusal("msg_blocks_too_long")
    if (
        len(blocks) > 50
        or any(not 0 < len(section) <= 3000 for section in sections)
        or any(len(row) > 25 or any(len(button["text"]["text"]) > 75 for button in row) for row in rows)
        or len(names) != len(set(names))
        or not _plans_are_valid(blocks)
    ):
        raise Refusal("invalid_blocks")
    return {"text": text, "blocks": blocks}, markdown or "".join(sections) or _unescape(text)
