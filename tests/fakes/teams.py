"""Microsoft's login service, Bot Connector and Graph, with the people who use Teams."""

import html
import itertools
import json
import re
import secrets
import time
from collections import Counter
from dataclasses import dataclass
from datetime import UTC, datetime, timedelta
from functools import cache, partial

import jwt
from aiohttp import web
from cryptography.hazmat.primitives.asymmetric import rsa
from markdown_it import MarkdownIt

from tests.fakes import teams_samples
from wakeline.testing.provider import Delivered, FakeProvider

APP_ID = "0b0b0b0b-0000-4000-8000-00000000000b"
TENANT = "7e7e7e7e-0000-4000-8000-000000000007"
SECRET = "made-up~teams-secret"
CLIENT_STATE = "made-up-client-state"
BOT = {"id": f"28:{APP_ID}", "name": "Wake Bot"}
MEMBER = {"id": "29:member", "name": "Mem Ber", "aadObjectId": "aad-member"}
GUEST = {"id": "29:guest", "name": "Guest", "aadObjectId": "aad-guest"}
OUTSIDER = {"id": "29:outsider", "name": "Outsider", "aadObjectId": "aad-outsider"}
DIRECT, GROUP, CHANNEL, TEAM = "a:direct", "19:group@thread.v2", "19:general@thread.tacv2", "team-1"
CHANNEL_MESSAGES = f"/teams/{TEAM}/channels/{CHANNEL}/messages"
TEAM_THREAD = "19:team@thread.tacv2"

_TYPES = {DIRECT: "personal", GROUP: "groupChat", CHANNEL: "channel"}
_BOT_SCOPE, _GRAPH_SCOPE = "https://api.botframework.com/.default", "https://graph.microsoft.com/.default"
_GRAPH_PLACES = {
    DIRECT: f"/chats/19:{MEMBER['aadObjectId']}_{APP_ID}@unq.gbl.spaces/messages",
    GROUP: f"/chats/{GROUP}/messages",
    CHANNEL: CHANNEL_MESSAGES,
}
_REACTIONS = re.compile(
    "like|heart|laugh|launch|think|cwl|smile|clap|party|smilerobot|1f440_eyes|2705_whiteheavycheckmark"
    "|(ok|yes|no|clappinghands)(-tone[1-5])?"
)
_STREAM_ENDS = {
    "expired": "Content stream finished due to exceeded streaming time.",
    "stopped": "Content stream was canceled by user.",
    "finished": "Content stream is not allowed on an already completed streamed message",
}
_MARKDOWN = MarkdownIt("commonmark").disable(["heading", "lheading", "hr"])


@cache
def signing_key(key_id):
    return rsa.generate_private_key(65537, 2048)


def refusal(status, code, message=None, **headers):
    return web.json_response({"error": {"code": code, "message": message or code}}, status=status, headers=headers)


@dataclass
class Stream:
    state: str = "open"
    text: str = ""
    sequence: int = 0


def shown_text(markdown):
    return html.unescape(re.sub(r"<[^<>]*>", "", _MARKDOWN.render(markdown))).strip()


def _text_of(activity):
    if "text" in activity:
        return shown_text(activity["text"])
    if name := activity["attachments"][0].get("name"):
        return name
    blocks = [it for it in activity["attachments"][0]["content"]["body"] if it["type"] != "Input.ChoiceSet"]
    return "\n".join(shown_text(block["text"]) if "text" in block else block["inlines"][0]["text"] for block in blocks)


class FakeTeams(FakeProvider):
    adapter_id = "teams"
    transports = ("webhook",)
    invisible = teams_samples.INVISIBLE

    def __init__(self, transport=None):
        super().__init__(transport)
        self.keys = {"first": ["msteams", "webchat"]}
        """The published keys and their endorsements."""
        self.members = {
            "member": {"tenantId": TENANT, "userRole": "user"},
            "guest": {"tenantId": TENANT, "userRole": "guest"},
            "outsider": {"tenantId": "another-tenant", "userRole": "user"},
        }
        self.home_tenant = TENANT
        self.conversations = set(_TYPES)
        self.outages = {}
        """The status with which each named handler answers instead."""
        self.calls = Counter()
        self.tokens, self.activities, self.subscriptions, self.graph_messages = {}, {}, {}, {}
        self.reactions, self.typing = [], []
        self.uploads, self.streams = {}, {}
        self.allows_streams = True
        self.secret = SECRET
        self.deleted_threads = set()
        self._ids = itertools.count(int(time.time() * 1000))
        self._refuse_login = False

    def config(self):
        secret_fields = {"app_secret": SECRET, "client_state": CLIENT_STATE}
        return {"app_id": APP_ID, "tenant_id": TENANT, "api_url": self.url, **secret_fields}

    @property
    def service_url(self):
        return f"{self.url}/emea/"

    def routes(self):
        conversation = "/{region:(?:emea/)?}v3/conversations/{conversation}"
        table = [
            ("GET", "/v1/.well-known/openidconfiguration", self._discovery, None),
            ("GET", "/v1/.well-known/keys", self._keys, None),
            ("POST", "/{tenant}/oauth2/v2.0/token", self._login, None),
            ("GET", conversation + "/members/{member}", self._member, _BOT_SCOPE),
            ("GET", "/{region:(?:emea/)?}v3/teams/{id}", self._team, _BOT_SCOPE),
            ("POST", "/{region:(?:emea/)?}v3/conversations", self._open_chat, _BOT_SCOPE),
            ("POST", conversation + "/activities", self._create, _BOT_SCOPE),
            ("PUT", conversation + "/activities/{id}", self._change, _BOT_SCOPE),
            ("DELETE", conversation + "/activities/{id}", self._change, _BOT_SCOPE),
            ("PUT", conversation + "/activities/{id}/reactions/{name}", self._react, _BOT_SCOPE),
            ("GET", "/v3/attachments/{id}/views/original", self._file, _BOT_SCOPE),
            ("GET", "/sharepoint/{id}", self._file, None),
            ("PUT", "/sharepoint/{id}", self._upload, None),
            ("GET", "/v1.0/shares/{id}/driveItem/content", self._file, _GRAPH_SCOPE),
            ("GET", "/v1.0/teams/{path:.+}/hostedContents/{id}/$value", self._file, _GRAPH_SCOPE),
            ("GET", "/v1.0/teams/{path:.+}/replies", self._graph_replies, _GRAPH_SCOPE),
            ("GET", "/v1.0/{place:teams|chats}/{path:.+}", self._graph_message, _GRAPH_SCOPE),
            ("GET", "/v1.0/subscriptions", self._list_subscriptions, _GRAPH_SCOPE),
            ("POST", "/v1.0/subscriptions", self._subscribe, _GRAPH_SCOPE),
            ("PATCH", "/v1.0/subscriptions/{id}", self._change_subscription, _GRAPH_SCOPE),
            ("DELETE", "/v1.0/subscriptions/{id}", self._change_subscription, _GRAPH_SCOPE),
        ]
        return [web.route(method, path, partial(self._guard, handler, scope)) for method, path, handler, scope in table]

    async def _guard(self, handler, scope, request):
        name = handler.__name__.strip("_")
        self.calls[name] += 1
        if name in self.outages:
            return refusal(self.outages[name], "ServiceError")
        if self.tokens.get(request.headers.get("Authorization", "").removeprefix("Bearer ")) != scope:
            return refusal(401, "Unauthorized")
        conversation = request.match_info.get("conversation")
        if conversation:
            channel_id, _, root_id = conversation.partition(";messageid=")
            if channel_id not in self.conversations or root_id in self.deleted_threads:
                return refusal(404, "ConversationNotFound")
            if root_id and channel_id != CHANNEL:
                return refusal(400, "BadArgument")
            payload = json.dumps(await request.json(), ensure_ascii=False) if request.can_read_body else ""
            # Pictures have a limit of their own.
            payload = re.sub(r'"data:image/\w+;base64,[^"]{1,1400000}"', "", payload)
            if len(payload.encode("utf-16", "surrogatepass")) > 100_000:
                return refusal(413, "MessageSizeTooBig")
        return await handler(request)

    async def _discovery(self, request):
        return web.json_response({"jwks_uri": f"{self.url}/v1/.well-known/keys"})

    async def _keys(self, request):
        to_jwk = partial(jwt.algorithms.RSAAlgorithm.to_jwk, as_dict=True)
        keys = [
            {**to_jwk(signing_key(key_id).public_key()), "kid": key_id, "endorsements": endorsements}
            for key_id, endorsements in self.keys.items()
        ]
        return web.json_response({"keys": keys})

    async def _login(self, request):
        form = await request.post()
        given = (request.match_info["tenant"], form["grant_type"], form["client_id"], form["client_secret"])
        refuse, self._refuse_login = self._refuse_login, False
        if refuse or given != (self.home_tenant, "client_credentials", APP_ID, self.secret):
            error = {"error": "invalid_client", "error_description": "AADSTS7000215: Invalid client secret provided."}
            return web.json_response(error, status=401)
        token = secrets.token_hex(16)
        self.tokens[token] = form["scope"]
        return web.json_response({"token_type": "Bearer", "expires_in": 3599, "access_token": token})

    async def _member(self, request):
        member = self.members.get(re.sub("^(29:|aad-)", "", request.match_info["member"]))
        return web.json_response(member) if member else refusal(404, "MemberNotFoundInConversation")

    async def _open_chat(self, request):
        wanted = await request.json()
        [member] = wanted["members"]
        if wanted["channelData"]["tenant"]["id"] != TENANT or member["id"] not in (MEMBER["id"], MEMBER["aadObjectId"]):
            return refusal(403, "ForbiddenOperationException")
        return web.json_response({"id": DIRECT}, status=201)

    async def _team(self, request):
        known = request.match_info["id"] == TEAM_THREAD
        return web.json_response({"id": TEAM_THREAD, "aadGroupId": TEAM}) if known else refusal(404, "NotFound")

    async def _stream(self, channel_id, activity, info):
        stream_id, kind, text = info.get("streamId"), info.get("streamType", "streaming"), activity.get("text")
        is_final, sequence = kind == "final", info.get("streamSequence")
        if not text or is_final != (activity["type"] == "message") or is_final != (sequence is None):
            return refusal(400, "BadRequest")
        if stream_id is None:
            if sequence != 1:
                return refusal(400, "BadRequest")
            if channel_id != DIRECT or not self.allows_streams or self.open_stream():
                return refusal(403, "ContentStreamNotAllowed", "Content stream is not allowed")
            stream_id = str(next(self._ids))
            self.streams[stream_id] = Stream()
            await self.accept(Delivered(stream_id, channel_id, ""))
        stream = self.streams[stream_id]
        if stream.state != "open":
            return refusal(403, "ContentStreamNotAllowed", _STREAM_ENDS[stream.state])
        if not is_final and sequence <= stream.sequence:
            return refusal(202, "ContentStreamSequenceOrderPreConditionFailed")
        if kind != "informative":
            if not text.startswith(stream.text):
                reason = "Request streamed content should contain the previously streamed content"
                return refusal(403, "ContentStreamNotAllowed", reason)
            stream.text = text
            next(each for each in self.delivered if each.id == stream_id).text = shown_text(text)
        stream.state, stream.sequence = "finished" if is_final else "open", sequence
        self.activities[stream_id] = activity
        return (
            web.json_response({}, status=202)
            if "streamId" in info
            else web.json_response({"id": stream_id}, status=201)
        )

    def open_stream(self):
        return next((stream for stream in self.streams.values() if stream.state == "open"), None)

    async def _create(self, request):
        activity = await request.json()
        channel_id, _, root_id = request.match_info["conversation"].partition(";messageid=")
        if info := next((it for it in activity.get("entities", ()) if it["type"] == "streaminfo"), None):
            return await self._stream(channel_id, activity, info)
        if activity["type"] == "typing":
            self.typing.append(channel_id)
            return web.json_response({})
        kinds = {attachment["contentType"].rpartition(".")[2] for attachment in activity.get("attachments", ())}
        if not (activity.get("text") or kinds) or (activity.get("text") and "adaptive" in kinds):
            return refusal(400, "BadSyntax")
        if "adaptive" in kinds and len(activity["attachments"][0]["content"]["actions"]) > 6:
            return refusal(400, "BadArgument")
        if "consent" in kinds and channel_id != DIRECT:
            return refusal(400, "BadArgument")
        fault = self.next_fault()
        if fault == "rate_limit":
            return refusal(429, "Throttled", **{"Retry-After": str(self.retry_after_s)})
        if fault == "permanent":
            return refusal(403, "ConversationBlockedByUser")
        if fault == "bad_credentials":
            self._refuse_login = True
            return refusal(401, "Unauthorized")
        entry_id = str(next(self._ids))
        self.activities[entry_id] = activity
        sender = {"application": {"id": APP_ID, "displayName": BOT["name"]}}
        self._keep_in_graph(channel_id, entry_id, html.escape(_text_of(activity)), root_id, **{"from": sender})
        await self.accept(Delivered(entry_id, channel_id, _text_of(activity), root_id or None))
        return self.reset(request) if fault else web.json_response({"id": entry_id}, status=201)

    async def _change(self, request):
        entry_id = request.match_info["id"]
        stream = self.streams.get(entry_id)
        if request.method == "PUT" and stream and stream.state in ("open", "stopped"):
            return refusal(403, "ContentStreamNotAllowed")
        if (before := self.activities.pop(entry_id, None)) is None:
            return refusal(404, "ActivityNotFoundInConversation")
        if request.method == "PUT":
            self.activities[entry_id] = await request.json()
            next(each for each in self.delivered if each.id == entry_id).text = _text_of(self.activities[entry_id])
        # A text that was sent beside a card is a message of its own, which stays.
        elif not (before.get("text") and before.get("attachments")):
            self.delivered[:] = [each for each in self.delivered if each.id != entry_id]
            if stream:
                stream.state = "finished"
        return web.json_response({"id": entry_id})

    async def _react(self, request):
        if not _REACTIONS.fullmatch(request.match_info["name"]):
            return refusal(400, "BadArgument")
        self.reactions.append((request.match_info["id"], request.match_info["name"]))
        return web.Response()

    async def _file(self, request):
        return web.Response(body=f"content of {request.match_info['id']}".encode())

    async def _upload(self, request):
        held, piece = self.uploads.setdefault(request.match_info["id"], bytearray()), await request.read()
        start, end, size = map(int, re.fullmatch(r"bytes (\d+)-(\d+)/(\d+)", request.headers["Content-Range"]).groups())
        if (start, end + 1) != (len(held), len(held) + len(piece)) or (end + 1 < size and len(piece) % (320 << 10)):
            return refusal(416, "invalidRange")
        held += piece
        return web.json_response({}, status=201 if len(held) == size else 202)

    async def _graph_message(self, request):
        message = self.graph_messages.get(request.path.removeprefix("/v1.0"))
        return web.json_response(message) if message else refusal(404, "NotFound")

    async def _graph_replies(self, request):
        prefix, size = request.path.removeprefix("/v1.0") + "/", int(request.query.get("$top", 20))
        if size > 50:
            return refusal(400, "BadRequest")
        newest_first = [it for path, it in self.graph_messages.items() if path.startswith(prefix)][::-1]
        start = int(request.query.get("$skiptoken", 0))
        page = {"value": newest_first[start : start + size]}
        if start + size < len(newest_first):
            page["@odata.nextLink"] = str(request.url.update_query({"$skiptoken": start + size}))
        return web.json_response(page)

    async def _list_subscriptions(self, request):
        return web.json_response({"value": [{**each, "clientState": None} for each in self.subscriptions.values()]})

    async def _subscribe(self, request):
        wanted = await request.json()
        lifetime = datetime.fromisoformat(wanted["expirationDateTime"]) - datetime.now(UTC)
        if lifetime > timedelta(minutes=4320 if wanted.get("lifecycleNotificationUrl") else 60):
            return refusal(400, "ValidationError")
        if wanted["resource"] != CHANNEL_MESSAGES:
            return refusal(403, "ExtensionError")
        if any(each["resource"] == wanted["resource"] for each in self.subscriptions.values()):
            return refusal(409, "Conflict")
        token = "Validation: Testing <reachability> + more"
        async with self.http.post(wanted["notificationUrl"], params={"validationToken": token}) as answer:
            if (answer.status, answer.content_type, await answer.text()) != (200, "text/plain", token):
                return refusal(400, "ValidationError")
        wanted["id"] = secrets.token_hex(8)
        self.subscriptions[wanted["id"]] = wanted
        return web.json_response(wanted, status=201)

    async def _change_subscription(self, request):
        subscription = self.subscriptions.pop(request.match_info["id"], None)
        if subscription is None:
            return refusal(404, "ResourceNotFound")
        if request.method == "DELETE":
            return web.Response(status=204)
        self.subscriptions[subscription["id"]] = subscription | await request.json()
        return web.json_response(self.subscriptions[subscription["id"]])

    def bearer(self, key_id="first", signed_with=None, **claims):
        usual = {"iss": "https://api.botframework.com", "aud": APP_ID, "serviceurl": self.service_url}
        claims = usual | {"nbf": int(time.time()), "exp": int(time.time()) + 3600} | claims
        claims = {name: value for name, value in claims.items() if value is not None}
        return "Bearer " + jwt.encode(claims, signing_key(signed_with or key_id), "RS256", headers={"kid": key_id})

    def activity(self, text=None, *, where=DIRECT, root_id=None, sender=MEMBER, **fields):
        entry_id = fields.get("id") or str(next(self._ids))
        conversation_id = f"{where};messageid={root_id or entry_id}" if where == CHANNEL else where
        return {
            "type": "message",
            "id": entry_id,
            "timestamp": datetime.now(UTC).isoformat().replace("+00:00", "1Z"),
            "channelId": "msteams",
            "serviceUrl": self.service_url,
            "from": sender,
            "recipient": BOT,
            "conversation": {"id": conversation_id, "conversationType": _TYPES[where], "tenantId": TENANT},
            "channelData": {"tenant": {"id": TENANT}} | ({"team": {"id": TEAM_THREAD}} if where == CHANNEL else {}),
            "text": text,
            **fields,
        }

    def mention(self, text, *, where=CHANNEL, **fields):
        tag = f"<at>{BOT['name']}</at>"
        span = f'<span itemtype="http://schema.skype.com/Mention" itemid="0">{BOT["name"]}</span>'
        copy = {"contentType": "text/html", "content": f"<p>{span}&nbsp;{html.escape(text)}</p>"}
        entity = {"type": "mention", "text": tag, "mentioned": BOT}
        return self.activity(f"{tag} {text}", where=where, entities=[entity], attachments=[copy], **fields)

    async def post(self, activity, authorization=None):
        headers = {"Authorization": self.bearer() if authorization is None else authorization}
        async with self.http.post(self.webhook_urls["messages"], json=activity, headers=headers) as answer:
            return answer.status

    async def deliver(self, activity):
        status = await self.post(activity)
        assert status == 200, f"The door answered {status}"

    async def say(self, text):
        activity = self.activity(text)
        self._keep_in_graph(DIRECT, activity["id"], html.escape(text))
        deliver = partial(self.deliver, activity)
        await deliver()
        return deliver

    async def forge(self, text):
        return await self.post(self.activity(text), self.bearer(signed_with="forger"))

    def samples(self):
        return teams_samples.samples(self.url, f"{self.url}/v1.0{CHANNEL_MESSAGES}/1/hostedContents/aWQ9/$value")

    async def deliver_sample(self, sample):
        if "body" in sample.payload:
            assert await self.notify(self.graph_change(str(next(self._ids)), "", **sample.payload)) == 202
        else:
            await self.deliver(self.activity(**sample.payload))

    def as_seen(self, text):
        """Teams shows a mention's name as it is, and the prompt has it as one word."""
        text = re.sub(
            r"(?:<at\b|<span itemtype=\"[^\"]*Mention\")[^>]*>([^<]*)", lambda it: it[1].replace(" ", ""), text
        )
        return html.unescape(re.sub(r"<[^<>]*>", " ", text))

    async def press(self, entry_id, label, **fields):
        card = self.activities[entry_id]["attachments"][0]["content"]
        if choices := next((it for it in card["body"] if it["type"] == "Input.ChoiceSet"), None):
            chosen = next(choice["value"] for choice in choices["choices"] if choice["title"] == label)
            data = card["actions"][0]["data"] | {choices["id"]: chosen}
        else:
            data = next(button["data"] for button in card["actions"] if button["title"] == label)
        await self.deliver(self.activity(value=data, replyToId=entry_id, **fields))

    def consent(self, entry_id, action="accept", **fields):
        """The activity of a person who allows or declines the file that a message offers."""
        [offer] = self.activities[entry_id]["attachments"]
        value = {"type": "fileUpload", "action": action, "context": dict(offer["content"][f"{action}Context"])}
        if action == "accept":
            url = f"{self.url}/sharepoint/{entry_id}"
            value["uploadInfo"] = {"name": offer["name"], "uploadUrl": url, "contentUrl": url, "uniqueId": entry_id}
        return self.activity(type="invoke", name="fileConsent/invoke", value=value, replyToId=entry_id, **fields)

    async def notify(self, *notifications):
        batch = [{"clientState": CLIENT_STATE, "tenantId": TENANT} | each for each in notifications]
        async with self.http.post(self.webhook_urls["graph"], json={"value": batch}) as answer:
            return answer.status

    def _keep_in_graph(self, where, entry_id, content, root_id=None, **fields):
        self.graph_messages[f"{_GRAPH_PLACES[where]}/{f'{root_id}/replies/' if root_id else ''}{entry_id}"] = {
            "id": entry_id,
            "messageType": "message",
            "createdDateTime": "2026-03-01T10:00:00.123Z",
            "lastEditedDateTime": None,
            "from": {"application": None, "user": {"id": MEMBER["aadObjectId"], "displayName": MEMBER["name"]}},
            "body": {"contentType": "html", "content": content},
            **fields,
        }

    def graph_change(self, entry_id, content, *, change="created", root_id=None, **fields):
        """Puts a channel message in Graph, and returns the notification about it."""
        self._keep_in_graph(CHANNEL, entry_id, content, root_id, **fields)
        ending = f"messages('{root_id}')/replies('{entry_id}')" if root_id else f"messages('{entry_id}')"
        return {"changeType": change, "resource": f"teams('{TEAM}')/channels('{CHANNEL}')/{ending}"}
