"""DingTalk's Stream gateway and robot API, as its docs and its SDK `dingtalk-stream` describe them."""

import asyncio
import itertools
import json
import secrets
import time

from aiohttp import web

from tests.fakes.dingtalk_samples import SAMPLES
from tests.support import renderers
from wakeline.testing.provider import Delivered, FakeProvider

CLIENT_ID, SECRET = "dingwakebot01", "ding-client-secret-7Qx"
CORP, MEMBER, GROUP, BOT = "dingcorp1", "042297", "cidGroup+/1==", "$:LWCP_v1:$bot"
MESSAGES, PRESSES = "/v1.0/im/bot/messages/get", "/v1.0/card/instances/callback"
BUTTONS_TEMPLATE = "1366a1eb-bc54-4859-ac88-517c56a9acb1.schema"
AI_TEMPLATE = "382e4302-551d-4880-bf29-a30acfab2e71.schema"
TEXT_KEYS = {BUTTONS_TEMPLATE: "markdown", AI_TEMPLATE: "msgContent"}
PARAMETERS = {
    "sampleMarkdown": {"title", "text"},
    "sampleImageMsg": {"photoURL"},
    "sampleFile": {"mediaId", "fileName", "fileType"},
}
FAULTS = {
    "rate_limit": (403, "Forbidden.AccessDenied.QpsLimitForAppkeyAndApi"),
    "permanent": (400, "resource.unavailable"),
    "bad_credentials": (400, "InvalidAuthentication"),
}


class Refused(Exception):
    def __init__(self, status, code):
        self.status, self.code = status, code


def require(condition, code, status=400):
    if not condition:
        raise Refused(status, code)


class FakeDingTalk(FakeProvider):
    adapter_id = "dingtalk"
    transports = ("stream",)
    names_its_wait = redelivers = False
    invisible = frozenset({"msgtype", "msgType", "msgId", "type", "downloadCode", "pictureDownloadCode", "senderId"})
    invisible |= {"spaceId", "fileId", "videoType", "duration"}

    def __init__(self, transport=None):
        super().__init__(transport)
        self.scopes = {"qyapi_robot_sendmsg", "Card.Instance.Write", "Card.Streaming.Write"}
        self.tokens, self.tickets, self.sessions, self.sockets = set(), {}, {}, {}
        self.acks, self.cards, self.uploads, self.files, self.contents = {}, {}, {}, {}, []
        self.refusals = []
        """Each is a status and a code, for the next call that would create a message."""
        self.throttled, self.fetched = set(), []
        self.quota_spent = False
        self._numbers = itertools.count(1)
        self._connected = asyncio.Event()

    def config(self):
        return {"client_id": CLIENT_ID, "client_secret": SECRET, "api_url": self.url}

    def routes(self):
        robot, instance = "qyapi_robot_sendmsg", "Card.Instance.Write"
        return [
            web.post("/v1.0/gateway/connections/open", self._api(self._open)),
            web.post("/v1.0/oauth2/accessToken", self._api(self._token)),
            web.post("/v1.0/robot/oToMessages/batchSend", self._api(self._send_direct, robot)),
            web.post("/v1.0/robot/groupMessages/send", self._api(self._send_group, robot)),
            web.post("/v1.0/robot/otoMessages/batchRecall", self._api(self._recall, robot)),
            web.post("/v1.0/robot/groupMessages/recall", self._api(self._recall, robot)),
            web.post("/v1.0/robot/messageFiles/download", self._api(self._download_url, robot)),
            web.post("/v1.0/card/instances/createAndDeliver", self._api(self._create_card, instance)),
            web.put("/v1.0/card/instances", self._api(self._update_card, instance)),
            web.put("/v1.0/card/streaming", self._api(self._stream, "Card.Streaming.Write")),
            web.post("/robot/sendBySession", self._api(self._send_by_session)),
            web.post("/media/upload", self._upload),
            web.get("/files/{code}", self._file),
            web.get("/connect", self._connect),
        ]

    # What people do.

    def message(self, words=None, *, group=False, **fields):
        """A field given as None is left out."""
        session, now = secrets.token_hex(16), int(time.time() * 1000)
        message = {
            "conversationId": GROUP if group else "cidDirect1=",
            "conversationType": "2" if group else "1",
            "chatbotCorpId": CORP,
            "chatbotUserId": BOT,
            "robotCode": CLIENT_ID,
            "msgId": f"msg{next(self._numbers)}==",
            "senderId": "$:LWCP_v1:$sam",
            "senderNick": "张三",
            "senderStaffId": MEMBER,
            "senderCorpId": CORP,
            "isAdmin": False,
            "createAt": now,
            "sessionWebhook": f"{self.url}/robot/sendBySession?session={session}",
            "sessionWebhookExpiredTime": now + 90 * 60_000,
            "msgtype": "text",
            "text": words and {"content": f" {words}" if group else words},
        }
        if group:
            message |= {"conversationTitle": "测试群", "isInAtList": True, "atUsers": [{"dingtalkId": BOT}]}
        self.sessions[session] = message = {key: it for key, it in (message | fields).items() if it is not None}
        return message

    async def push(self, payload, topic=MESSAGES, kind="CALLBACK"):
        """Sends one frame once a client is connected, and returns the future of its acknowledgement."""
        await asyncio.wait_for(self._connected.wait(), 30)
        socket, topics = next(reversed(self.sockets.items()))
        assert kind == "SYSTEM" or topic in topics, f"The client did not subscribe to {topic}"
        frame_id = secrets.token_hex(8)
        self.acks[frame_id] = asyncio.get_running_loop().create_future()
        headers = {"topic": topic, "messageId": frame_id, "contentType": "application/json", "time": "1690362102194"}
        await socket.send_json({"specVersion": "1.0", "type": kind, "headers": headers, "data": json.dumps(payload)})
        return self.acks[frame_id]

    async def deliver(self, payload, topic=MESSAGES, kind="CALLBACK"):
        return await asyncio.wait_for(await self.push(payload, topic, kind), 30)

    async def say(self, text, **fields):
        message = self.message(text, **fields)
        await self.deliver(message)
        return lambda: self.deliver(message)

    async def forge(self, text):
        raise AssertionError("Stream mode has no door")

    def samples(self):
        return SAMPLES

    async def deliver_sample(self, sample):
        await self.deliver(self.message(**sample.payload))

    def buttons(self, message_id):
        [card] = [it for it in self.cards.values() if it["message"].id == message_id]
        return {it["text"]: it | {"card": card} for it in json.loads(card["values"]["sys_full_json_obj"])["msgButtons"]}

    async def press(self, message_id, label, user=MEMBER, corp=CORP):
        button = self.buttons(message_id)[label]
        card = button["card"]
        assert button["request"] is True and card["callback"] == "STREAM", "This button calls nobody back"
        content = json.dumps({"cardPrivateData": {"actionIds": [button["id"]], "params": {}}})
        press = {"outTrackId": card["id"], "userId": user, "corpId": corp, "type": "actionCallback", "content": content}
        if isinstance(response := (await self.deliver(press, PRESSES))["response"], dict) and "cardData" in response:
            self._change(card, response)

    # The gateway.

    async def _open(self, request, body):
        require((body.get("clientId"), body.get("clientSecret")) == (CLIENT_ID, SECRET), "authFailed", 401)
        ticket = secrets.token_hex(8) + "+/="
        self.tickets[ticket] = {it["topic"] for it in body["subscriptions"] if it["type"] == "CALLBACK"}
        return {"endpoint": self.url.replace("http", "ws") + "/connect", "ticket": ticket}

    async def _connect(self, request):
        if (topics := self.tickets.pop(request.query.get("ticket"), None)) is None:
            return web.Response(status=401)
        socket = web.WebSocketResponse()
        await socket.prepare(request)
        self.sockets[socket] = topics
        self._connected.set()
        try:
            async for frame in socket:
                ack = json.loads(frame.data)
                waiting = self.acks[ack["headers"]["messageId"]]
                if (ack["code"], ack["headers"]["contentType"]) == (200, "application/json") and not waiting.done():
                    waiting.set_result(json.loads(ack["data"]))
        finally:
            del self.sockets[socket]
            if not self.sockets:
                self._connected.clear()
        return socket

    # The API.

    def _api(self, handler, scope=None):
        async def serve(request):
            try:
                require(request.content_type == "application/json", "InvalidContentType")
                if scope:
                    require(request.headers.get("x-acs-dingtalk-access-token") in self.tokens, "InvalidAuthentication")
                    require(scope in self.scopes, "Forbidden.AccessDenied.AccessTokenPermissionDenied", 403)
                    require(not self.quota_spent, "Forbidden.AccessDenied.ApiCountLimitForOrg", 403)
                return web.json_response(await handler(request, await request.json()))
            except Refused as refusal:
                body = {"code": refusal.code, "requestid": "1", "message": "请求失败"}
                return web.json_response(body, status=refusal.status)

        return serve

    async def _token(self, request, body):
        require((body.get("appKey"), body.get("appSecret")) == (CLIENT_ID, SECRET), "invalidClientIdOrSecret")
        self.tokens.add(token := secrets.token_hex(16))
        return {"accessToken": token, "expireIn": 7200}

    async def _create(self, request, chat, text):
        if self.refusals:
            raise Refused(*self.refusals.pop(0))
        if (fault := self.next_fault()) in FAULTS:
            raise Refused(*FAULTS[fault])
        await self.accept(message := Delivered(f"key{next(self._numbers)}=", chat, text))
        if fault:
            self.reset(request)
        return message

    async def _send(self, request, body, chat):
        require(body.get("robotCode") == CLIENT_ID, "invalidParameter.robotCode.auth")
        require(isinstance(body.get("msgParam"), str), "invalidParameter.msgParam.invalid")
        require(len(body["msgParam"].encode()) <= 15_000, "invalidParameter.msgParam.tooLong")
        content = json.loads(body["msgParam"])
        require(PARAMETERS.get(body["msgKey"]) == content.keys() and all(content.values()), "invalidParameter.msgKey")
        if media_id := content.get("mediaId") or content.get("photoURL"):
            require(media_id in self.uploads, "invalidParameter.mediaId")
            require(content.get("fileType", "pdf") in ("xlsx", "pdf", "zip", "rar", "doc", "docx"), "invalid.fileType")
        message = await self._create(request, chat, renderers.dingtalk(content.get("text", "")))
        self.contents.append(content)
        return {"processQueryKey": message.id}

    async def _send_direct(self, request, body):
        [user] = body["userIds"]
        if user != MEMBER or user in self.throttled:
            return {
                "processQueryKey": "unsent",
                "flowControlledStaffIdList" if user == MEMBER else "invalidStaffIdList": [user],
            }
        return await self._send(request, body, user) | {"invalidStaffIdList": [], "flowControlledStaffIdList": []}

    async def _send_group(self, request, body):
        require(body.get("openConversationId") == GROUP, "invalid.openConversationId")
        return await self._send(request, body, GROUP)

    async def _send_by_session(self, request, body):
        asked = self.sessions.get(request.query.get("session"))
        if not asked or asked["sessionWebhookExpiredTime"] < time.time() * 1000:
            return {"errcode": 300001, "errmsg": "session 不存在"}
        text = body["text"]["content"] if body["msgtype"] == "text" else renderers.dingtalk(body["markdown"]["text"])
        await self._create(request, asked["conversationId"], text)
        return {"errcode": 0, "errmsg": "ok"}

    async def _recall(self, request, body):
        require(body.get("robotCode") == CLIENT_ID, "invalidParameter.robotCode.auth")
        chat, [key] = body["openConversationId"] if "group" in request.path else MEMBER, body["processQueryKeys"]
        found = [it for it in self.delivered if (it.id, it.channel_id) == (key, chat)]
        for message in found:
            self.delivered.remove(message)
        return {"successResult": [key] * len(found), "failedResult": {} if found else {key: "notRevoke.notExist"}}

    async def _create_card(self, request, body):
        track_id, values = body["outTrackId"], body["cardData"]["cardParamMap"]
        require(len(track_id) <= 64 and track_id not in self.cards, "param.outTrackIdInvalid")
        require(body["cardTemplateId"] in TEXT_KEYS, "param.templateNotExist")
        require(all(isinstance(it, str) for it in values.values()), "param.cardDataInvalid")
        space, _, chat = body["openSpaceId"].removeprefix("dtv1.card//").partition(".")
        if space == "IM_GROUP":
            model, reachable = "imGroup", chat == GROUP and body["imGroupOpenDeliverModel"]["robotCode"] == CLIENT_ID
        else:
            model, reachable = "imRobot", chat == MEMBER and body["imRobotOpenDeliverModel"]["spaceType"] == "IM_ROBOT"
        require("supportForward" in body.get(f"{model}OpenSpaceModel", ()), "param.spaceModelEmpty")
        result = {
            "spaceId": chat,
            "spaceType": space,
            "success": reachable,
            "errorMsg": "" if reachable else "no space",
        }
        if reachable:
            card = {"id": track_id, "key": TEXT_KEYS[body["cardTemplateId"]], "callback": body.get("callbackType")}
            self.cards[track_id] = card | {"message": await self._create(request, chat, "")}
            self._change(self.cards[track_id], body)
            result["carrierId"] = self.cards[track_id]["message"].id
        return {"success": True, "result": {"outTrackId": track_id, "deliverResults": [result]}}

    def _change(self, card, body):
        by_key = body.get("cardUpdateOptions", {}).get("updateCardDataByKey")
        card["values"] = values = (card["values"] if by_key else {}) | body["cardData"]["cardParamMap"]
        card["message"].text = renderers.with_html(f"{values.get(card['key'], '')}\n\n{values.get('tips', '')}")

    async def _update_card(self, request, body):
        require(body["outTrackId"] in self.cards, "param.cardNotExist")
        self._change(self.cards[body["outTrackId"]], body)
        return {"success": True, "result": True}

    async def _stream(self, request, body):
        require(card := self.cards.get(body["outTrackId"]), "param.stream.outTrackId")
        require(body["guid"] and body["isFull"] and body["key"] == card["key"] == "msgContent", "param.stream.key")
        self._change(card, {"cardData": {"cardParamMap": card["values"] | {"msgContent": body["content"]}}})
        return {"success": True, "result": True}

    async def _upload(self, request):
        if request.query.get("access_token") not in self.tokens:
            return web.json_response({"errcode": 40014, "errmsg": "不合法的access_token"})
        form = await request.post()
        with form["media"].file as file:
            content = file.read()
        if form["type"] not in ("image", "file") or not 0 < len(content) <= 20 << 20:
            return web.json_response({"errcode": 40004, "errmsg": "不合法的媒体文件类型"})
        self.uploads[media_id := f"@media{next(self._numbers)}"] = content
        return web.json_response({"errcode": 0, "errmsg": "ok", "media_id": media_id, "type": form["type"]})

    async def _download_url(self, request, body):
        require(body["robotCode"] == CLIENT_ID and body["downloadCode"] in self.files, "invalidParameter.downloadCode")
        return {"downloadUrl": f"{self.url}/files/{body['downloadCode']}"}

    async def _file(self, request):
        self.fetched.append(request.match_info["code"])
        return web.Response(body=self.files[request.match_info["code"]])
