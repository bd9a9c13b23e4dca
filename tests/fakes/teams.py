"""Microsoft's login service, Bot Connector and Graph, with the people who use Teams."""

import html
import itertools
import json
import re
import secrets
import time
from collections import Counter
from datetime import UTC, datetime, timedelta
from functools import cache, partial

import jwt
from aiohttp import web
from cryptography.hazmat.primitives.asymmetric import rsa
from markdown_it import MarkdownIt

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

_TYPES = {DIRECT: "personal", GROUP: "groupChat", CHANNEL: "channel"}
_BOT_SCOPE, _GRAPH_SCOPE = "https://api.botframework.com/.default", "https://graph.microsoft.com/.default"
_REACTIONS = {"like", "heart", "laugh", "launch", "1f440_eyes", "2705_whiteheavycheckmark"}
_MARKDOWN = MarkdownIt("commonmark").disable(["heading", "lheading", "hr"])


@cache
def signing_key(key_id):
    return rsa.generate_private_key(65537, 2048)


def refusal(status, code, **headers):
    return web.json_response({"error": {"code": code, "message": code}}, status=status, headers=headers)


def _shown(markdown):
    return html.unescape(re.sub(r"<[^<>]*>", "", _MARKDOWN.render(markdown))).strip()


def _text_of(activity):
    if "text" in activity:
        return _shown(activity["text"])
    if name := activity["attachments"][0].get("name"):
        return name
    blocks = activity["attachments"][0]["content"]["body"]
    return "\n".join(_shown(block["text"]) if "text" in block else block["inlines"][0]["text"] for block in blocks)


class FakeTeams(FakeProvider):
    adapter_id = "teams"
    transports = ("webhook",)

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
        self.uploads = {}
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
            ("POST", conversation + "/activities", self._create, _BOT_SCOPE),
            ("PUT", conversation + "/activities/{id}", self._change, _BOT_SCOPE),
            ("DELETE", conversation + "/activities/{id}", self._change, _BOT_SCOPE),
            ("PUT", conversation + "/activities/{id}/reactions/{name}", self._react, _BOT_SCOPE),
            ("GET", "/v3/attachments/{id}/views/original", self._file, _BOT_SCOPE),
            ("GET", "/sharepoint/{id}", self._file, None),
            ("PUT", "/sharepoint/{id}", self._upload, None),
            ("GET", "/v1.0/shares/{id}/driveItem/content", self._file, _GRAPH_SCOPE),
            ("GET", "/v1.0/teams/{path:.+}/hostedContents/{id}/$value", self._file, _GRAPH_SCOPE),
            ("GET", "/v1.0/teams/{path:.+}", self._graph_message, _GRAPH_SCOPE),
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
            if channel_id not in self.conversations:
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
        if refuse or given != (self.home_tenant, "client_credentials", APP_ID, SECRET):
            error = {"error": "invalid_client", "error_description": "AADSTS7000215: Invalid client secret provided."}
            return web.json_response(error, status=401)
        token = secrets.token_hex(16)
        self.tokens[token] = form["scope"]
        return web.json_response({"token_type": "Bearer", "expires_in": 3599, "access_token": token})

    async def _member(self, request):
        member = self.members.get(re.sub("^(29:|aad-)", "", request.match_info["member"]))
        return web.json_response(member) if member else refusal(404, "MemberNotFoundInConversation")

    async def _create(self, request):
        activity = await request.json()
        channel_id, _, root_id = request.match_info["conversation"].partition(";messageid=")
        if activity["type"] == "typing":
            self.typing.append(channel_id)
            return web.json_response({})
        kinds = {attachment["contentType"].rpartition(".")[2] for attachment in activity.get("attachments", ())}
        if not (activity.get("text") or kinds) or (activity.get("text") and "adaptive" in kinds):
            return refusal(400, "BadSyntax")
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
        await self.accept(Delivered(entry_id, channel_id, _text_of(activity), root_id or None))
        return self.reset(request) if fault else web.json_response({"id": entry_id}, status=201)

    async def _change(self, request):
        entry_id = request.match_info["id"]
        if self.activities.pop(entry_id, None) is None:
            return refusal(404, "ActivityNotFoundInConversation")
        if request.method == "PUT":
            self.activities[entry_id] = await request.json()
            next(each for each in self.delivered if each.id == entry_id).text = _text_of(self.activities[entry_id])
        return web.json_response({"id": entry_id})

    async def _react(self, request):
        if request.match_info["name"] not in _REACTIONS:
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
            "channelData": {"tenant": {"id": TENANT}},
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
        deliver = partial(self.deliver, self.activity(text))
        await deliver()
        return deliver

    async def forge(self, text):
        return await self.post(self.activity(text), self.bearer(signed_with="forger"))

    async def press(self, entry_id, label, **fields):
        buttons = self.activities[entry_id]["attachments"][0]["content"]["actions"]
        data = next(button["data"] for button in buttons if button["title"] == label)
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

    def graph_change(self, entry_id, content, *, change="created", root_id=None, **fields):
        """Puts a channel message in Graph, and returns the notification about it."""
        self.graph_messages[f"{CHANNEL_MESSAGES}/{f'{root_id}/replies/' if root_id else ''}{entry_id}"] = {
            "id": entry_id,
            "messageType": "message",
            "createdDateTime": "2026-03-01T10:00:00.123Z",
            "lastEditedDateTime": None,
            "from": {"application": None, "user": {"id": MEMBER["aadObjectId"], "displayName": MEMBER["name"]}},
            "body": {"contentType": "html", "content": content},
            **fields,
        }
        ending = f"messages('{root_id}')/replies('{entry_id}')" if root_id else f"messages('{entry_id}')"
        return {"changeType": change, "resource": f"teams('{TEAM}')/channels('{CHANNEL}')/{ending}"}
