"""WhatsApp's Cloud API. As there, a message is accepted first, and a later status says whether it was delivered."""

import hmac
import io
import itertools
import json
import re
import time

from aiohttp import web

from wakeline.testing.provider import Delivered, FakeProvider
from wakeline.testing.visibility import Sample

NUMBER_ID, SECRET, TOKEN, VERIFY = "106540352242922", "made-up-app-secret", "EAAmadeUpToken", "made-up-verify-token"
ADA = {"profile": {"name": "Ada"}, "wa_id": "16505551234", "user_id": "US.13491208655302741918"}
NO_NUMBER = {"profile": {"name": "Bo", "username": "bo.berg"}, "user_id": "SE.20000000000000000001"}
ONLY_NUMBER = {"profile": {"name": "Cy"}, "wa_id": "819012345678"}
PEOPLE = (ADA, NO_NUMBER, ONLY_NUMBER)
_UPLOADS = {"image/png": "image", "image/jpeg": "image", "audio/mpeg": "audio", "video/mp4": "video"}
_UPLOADS |= {"text/plain": "document", "application/pdf": "document"}
_MEGABYTES = {"image": 5, "audio": 16, "video": 16, "document": 100}
_ENVELOPE = {"messaging_product", "recipient_type", "to", "recipient", "type", "context", "biz_opaque_callback_data"}


def body(kind, content, **more):
    return {"type": kind, kind: content, **more}


def media(kind, mime_type, **fields):
    return body(kind, {"id": "1003383421387256", "mime_type": mime_type, "sha256": "c2hh", **fields})


_CONTACT = {
    "name": {"formatted_name": "Bo Berg", "first_name": "Bo"},
    "org": {"company": "Lucky Shrub"},
    "phones": [{"phone": "+46 70 123", "wa_id": "4670123", "type": "MOBILE"}],
    "emails": [{"email": "bo@example.com"}],
}
_ITEM = {"product_retailer_id": "fern7", "quantity": 2, "item_price": 30, "currency": "USD"}
_PLACE = {
    "latitude": 37.4,
    "longitude": -122.1,
    "name": "Cafe",
    "address": "101 Forest Ave",
    "url": "https://a.example",
}
_AD = {"source_url": "https://fb.example/3cr", "headline": "Chat with us", "body": "Summer plants are here"}
SAMPLES = [
    Sample("image", media("image", "image/jpeg", caption="The broken part")),
    Sample("video", media("video", "video/mp4", caption="It rattles")),
    Sample("voice", media("audio", "audio/ogg; codecs=opus", voice=True)),
    Sample("audio", media("audio", "audio/mpeg", voice=False)),
    Sample("document", media("document", "application/pdf", filename="請求書.pdf", caption="My bill")),
    Sample("sticker", media("sticker", "image/webp", animated=False)),
    Sample("animated", media("sticker", "image/webp", animated=True), left_out={"sticker": "an animated sticker"}),
    Sample("location", body("location", _PLACE)),
    Sample("contacts", body("contacts", [_CONTACT])),
    Sample("order", body("order", {"catalog_id": "194836", "text": "By Friday", "product_items": [_ITEM]})),
    Sample("template button", body("button", {"payload": "Unsubscribe", "text": "Unsubscribe"})),
    Sample("list", body("interactive", body("list_reply", {"id": "x", "title": "Express", "description": "Next day"}))),
    Sample("from an ad", body("text", {"body": "Tell me more"}, referral=_AD)),
    Sample("forward", media("image", "image/png", caption="Seen elsewhere") | {"context": {"forwarded": True}}),
    Sample(
        "unsupported",
        body("unsupported", {"type": "poll_creation"}, errors=[{"code": 131051, "title": "Message type unknown"}]),
        left_out={"errors": "does not show to businesses"},
    ),
]


class Refused(Exception):
    def __init__(self, code, message="Refused", status=400):
        self.code, self.message, self.status = code, message, status


def require(condition, message):
    if not condition:
        raise Refused(100, f"Invalid parameter: {message}")


def fits(text, limit):
    require(isinstance(text, str) and 0 < len(text.encode("utf-16-le")) // 2 <= limit, f"1 to {limit} characters")
    return text


def choices_of(message):
    action = message["interactive"]["action"]
    return [it["reply"] for it in action.get("buttons", ())] or [row for it in action["sections"] for row in it["rows"]]


def _id_of(person):
    return person.get("user_id") or person["wa_id"]


class FakeWhatsApp(FakeProvider):
    adapter_id = "whatsapp"
    transports = ("webhook",)
    names_its_wait = False
    invisible = frozenset({"type", "id", "mime_type", "sha256"})

    def __init__(self, transport=None):
        super().__init__(transport)
        self.sent = {}
        """The body of each accepted message, by its id."""
        self.open_windows = set()
        """Who has written in the last 24 hours. Clear it to let a day pass."""
        self.undeliverable = False
        self.statuses = []
        """What `report` will deliver."""
        self.refusals = []
        """Each message takes one from the front: a `Refused`, or None to be accepted."""
        self.typing = []
        self.files = {}
        self.file_host = None
        self.number = {
            "display_phone_number": "+1 555-078-3881",
            "verified_name": "Lucky Shrub",
            "health_status": {"can_send_message": "AVAILABLE", "entities": []},
            "webhook_configuration": {},
        }
        self._received = set()
        self._numbers = itertools.count(1000)

    def routes(self):
        return [
            web.get(f"/v26.0/{NUMBER_ID}", self._guarded(self._read_number)),
            web.post(f"/v26.0/{NUMBER_ID}/messages", self._guarded(self._send)),
            web.post(f"/v26.0/{NUMBER_ID}/media", self._guarded(self._upload)),
            web.get("/v26.0/{id}", self._guarded(self._locate)),
            web.get("/attachments/{id}", self._guarded(self._download)),
        ]

    def config(self):
        secrets = {"app_secret": SECRET, "access_token": TOKEN, "verify_token": VERIFY}
        return {"api_url": f"{self.url}/v26.0", "phone_number_id": NUMBER_ID, **secrets}

    def samples(self):
        return SAMPLES

    async def deliver_sample(self, sample):
        await self.write(sample.payload)

    def change(self, content, person=ADA, number_id=NUMBER_ID):
        """One message from `person`, in the shape of an item of `changes`."""
        sender = {"from": person.get("wa_id"), "from_user_id": person.get("user_id")}
        message = {"id": f"wamid.in{next(self._numbers)}==", "timestamp": str(int(time.time())), **content}
        message |= {name: value for name, value in sender.items() if value}
        self._received.add(message["id"])
        self.open_windows.add(_id_of(person))
        return _change(number_id, contacts=[person], messages=[message])

    async def write(self, content, person=ADA):
        """Delivers one message, and returns its id."""
        await self.deliver(change := self.change(content, person))
        return change["value"]["messages"][0]["id"]

    async def say(self, text, person=ADA):
        await self.deliver(change := self.change(body("text", {"body": text}), person))
        return lambda: self.deliver(change)

    async def press(self, index):
        """Picks an option of the latest message."""
        message_id, message = next(reversed(self.sent.items()))
        reply = body(f"{message['interactive']['type']}_reply", choices_of(message)[index])
        await self.write(body("interactive", reply, context={"from": "15550783881", "id": message_id}))

    async def report(self):
        """Delivers the statuses of the messages accepted so far. Returns a function that delivers them again."""
        change, self.statuses = _change(NUMBER_ID, statuses=self.statuses), []
        await self.deliver(change)
        return lambda: self.deliver(change)

    async def deliver(self, *changes):
        assert (status := await self._post(changes, SECRET)) == 200, status

    async def forge(self, text):
        return await self._post([self.change(body("text", {"body": text}))], "another secret")

    async def verify(self, token=VERIFY, mode="subscribe"):
        query = {"hub.mode": mode, "hub.verify_token": token, "hub.challenge": "1158201444"}
        async with self.http.get(self.webhook_urls["events"], params=query) as response:
            return response.status, await response.text()

    async def _post(self, changes, secret):
        accounts = [{"id": "102290129340398", "changes": [change]} for change in changes]
        raw = json.dumps({"object": "whatsapp_business_account", "entry": accounts}).encode()
        headers = {**signed(raw, secret), "Content-Type": "application/json"}
        async with self.http.post(self.webhook_urls["events"], data=io.BytesIO(raw), headers=headers) as response:
            return response.status

    def _guarded(self, serve):
        async def handle(request):
            try:
                if request.headers.get("Authorization") != f"Bearer {TOKEN}":
                    raise Refused(190, "Invalid OAuth access token", 401)
                if request.query.get("appsecret_proof") not in (None, _digest(SECRET, TOKEN.encode())):
                    raise Refused(100, "Invalid appsecret_proof provided in the API argument")
                answer = await serve(request)
            except Refused as refused:
                error = {"message": refused.message, "type": "OAuthException", "code": refused.code, "fbtrace_id": "A"}
                return web.json_response({"error": error}, status=refused.status)
            return web.json_response(answer) if isinstance(answer, dict) else answer

        return handle

    async def _read_number(self, request):
        fields = request.query.get("fields", "display_phone_number,verified_name").split(",")
        require(set(fields) <= set(self.number), "Tried accessing nonexisting field")
        return {"id": NUMBER_ID} | {name: self.number[name] for name in fields}

    async def _upload(self, request):
        form = await request.post()
        with form["file"].file as file:
            content, content_type = file.read(), form["file"].content_type
        require(form["messaging_product"] == "whatsapp" and content_type in _UPLOADS, "file must be of a listed type")
        require(len(content) <= _MEGABYTES[_UPLOADS[content_type]] << 20, "File too large")
        self.files[media_id := str(next(self._numbers))] = (content_type, content)
        return {"id": media_id}

    async def _locate(self, request):
        require((media_id := request.match_info["id"]) in self.files, "Object does not exist")
        return {"id": media_id, "url": f"{self.file_host or self.url}/attachments/{media_id}?hash=a"}

    async def _download(self, request):
        return web.Response(body=self.files[request.match_info["id"]][1])

    async def _send(self, request):
        message = await request.json()
        require(message.get("messaging_product") == "whatsapp", "messaging_product")
        if message.get("status") == "read":
            require(message["message_id"] in self._received and message["typing_indicator"] == {"type": "text"}, "id")
            self.typing.append(message["message_id"])
            return {"success": True}
        person, text = _recipient(message), self._shown(message)
        fault = self.next_fault()
        refusals = {"rate_limit": Refused(130429), "permanent": Refused(131030), "bad_credentials": Refused(190)}
        if refusal := refusals.get(fault) or (self.refusals and self.refusals.pop(0)):
            raise refusal
        self.sent[message_id := f"wamid.out{next(self._numbers)}=="] = message
        code = 131026 if self.undeliverable else None if _id_of(person) in self.open_windows else 131047
        self.statuses.append(_status(message_id, message, code))
        if not code and text is not None:
            await self.accept(Delivered(message_id, _id_of(person), text))
        accepted = {"messaging_product": "whatsapp", "messages": [{"id": message_id}]}
        return self.reset(request) if fault == "reset_after_accept" else accepted

    def _shown(self, message):
        """Checks the message against the documented limits, and returns its text. A reaction has none."""
        kind = message.get("type", "text")
        content, known = message[kind], self._received | set(self.sent)
        require(set(message) <= {*_ENVELOPE, kind}, "unexpected key")
        fits(message.get("biz_opaque_callback_data", "none"), 512)
        require("context" not in message or message["context"]["message_id"] in known, "context")
        if kind == "text":
            return fits(content["body"], 4096)
        if kind == "reaction":
            require(content["message_id"] in known and not content["emoji"].isascii(), "reaction")
            return None
        if kind == "interactive":
            is_list, choices = content["type"] == "list", choices_of(message)
            require(len(choices) <= (10 if is_list else 3), "too many choices")
            require(len({fits(it["title"], 24 if is_list else 20) for it in choices}) == len(choices), "same titles")
            require(len({fits(it["id"], 200 if is_list else 256) for it in choices}) == len(choices), "same ids")
            require(
                all(fits(it["description"], 72) and is_list for it in choices if "description" in it), "description"
            )
            require(not is_list or fits(content["action"]["button"], 20), "button")
            return fits(content["body"]["text"], 1024)
        require(_UPLOADS[self.files[content["id"]][0]] == kind, "The media is of another type")
        require(
            set(content) <= {"id", kind != "audio" and "caption", kind == "document" and "filename"}, "unexpected key"
        )
        return fits(content["caption"], 1024) if "caption" in content else ""


def signed(raw, secret=SECRET):
    return {"x-hub-signature-256": f"sha256={_digest(secret, raw)}"}


def _digest(secret, raw):
    return hmac.new(secret.encode(), raw, "sha256").hexdigest()


def _change(number_id, **value):
    metadata = {"display_phone_number": "15550783881", "phone_number_id": number_id}
    return {"field": "messages", "value": {"messaging_product": "whatsapp", "metadata": metadata, **value}}


def _recipient(message):
    require(re.fullmatch(r"\+?\d+", message.get("to", "1")), "`to` takes a phone number")
    key, value = ("wa_id", message["to"].lstrip("+")) if "to" in message else ("user_id", message["recipient"])
    require(person := next((it for it in PEOPLE if it.get(key) == value), None), "no such user")
    return person


def _status(message_id, message, code):
    """A failure names the recipient only as the request did, and comes without `contacts`."""
    names = {"to": "recipient_id", "recipient": "recipient_user_id", "biz_opaque_callback_data": None}
    status = {"id": message_id, "status": "failed" if code else "delivered", "timestamp": str(int(time.time()))}
    status |= {echoed or name: message[name] for name, echoed in names.items() if name in message}
    title = "Re-engagement message" if code == 131047 else "Message undeliverable"
    error = {"code": code, "title": title, "message": title, "error_data": {"details": "It was not delivered."}}
    return status | ({"errors": [error]} if code else {})
