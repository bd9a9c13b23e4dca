"""GitHub's REST API and webhooks, for one repository."""

import hmac
import itertools
import json
import re
import time
import uuid
from datetime import UTC, datetime
from functools import cache

import jwt
from aiohttp import ClientError, web
from cryptography.hazmat.primitives import serialization
from cryptography.hazmat.primitives.asymmetric import rsa

from tests.fakes import github_discussions, github_samples
from tests.fakes.github_pulls import Pulls
from wakeline.testing.provider import Delivered, FakeProvider

TOKEN, WEBHOOK_SECRET, APP_ID, LOGIN = "ghp_made_up_token", "made-up-webhook-secret", "4242", "agent"
REPOSITORY, HOOK_ID = "example/widgets", "77"
CHANNEL = f"{REPOSITORY}#1"
MEMBER = {"login": "sam", "type": "User"}
STRANGER = {"login": "passer-by", "type": "User"}
REACTIONS = {"+1", "-1", "laugh", "confused", "heart", "hooray", "rocket", "eyes"}
_ENTRY_KINDS = {
    "issues": "comment",
    "pulls": "review_comment",
    "commits": "commit_comment",
    "discussions": "discussion_comment",
}


@cache
def app_key():
    return rsa.generate_private_key(public_exponent=65537, key_size=2048)


def signed(body, event, *, delivery_id=None, secret=WEBHOOK_SECRET):
    return {
        "x-github-event": event,
        "x-github-delivery": delivery_id or str(uuid.uuid4()),
        "x-hub-signature-256": "sha256=" + hmac.digest(secret.encode(), body, "sha256").hex(),
    }


def refusal(status, message, headers=None):
    return web.json_response({"message": message}, status=status, headers=headers)


def _now():
    return datetime.now(UTC).strftime("%Y-%m-%dT%H:%M:%SZ")


class FakeGitHub(FakeProvider):
    """`say` comments on issue 1 and puts a mention before the text."""

    adapter_id = "github"
    transports = ("webhook",)
    invisible = github_samples.INVISIBLE

    def __init__(self, transport=None, *, as_app=False):
        super().__init__(transport)
        self.as_app = as_app
        self.account = {"login": f"{LOGIN}[bot]", "type": "Bot"} if as_app else {"login": LOGIN, "type": "User"}
        self.repository = {"id": 1, "full_name": REPOSITORY, "private": True}
        self.app = {
            "slug": LOGIN,
            "permissions": {"issues": "write", "pull_requests": "write"},
            "events": ["issue_comment"],
        }
        self.scopes = "repo"
        self.token = TOKEN
        self.subjects, self.comments, self.reviews = {}, {}, []
        self.pulls = Pulls(self)
        self.uploads = {}
        """The content of each uploaded image by its id. In a private repository, only a signed URL serves it."""
        self.reactions = []
        self.deliveries = []
        """The webhook's log, oldest first."""
        self.installation_tokens = []
        self.answers = []
        """Each call takes one from the left and gets it in place of the real answer."""
        self.page_size = 100
        self._ids = itertools.count(1000)

    def routes(self):
        repo, hook = f"/repos/{REPOSITORY}", "/app/hook" if self.as_app else f"/repos/{REPOSITORY}/hooks/{HOOK_ID}"
        table = [
            ("GET", "/app" if self.as_app else "/user", self._whoami),
            ("GET", "/repos/{name:(?i:" + REPOSITORY + ")}/installation", self._installation),
            ("POST", "/app/installations/9/access_tokens", self._grant),
            ("POST", "/graphql", self._graphql),
            ("GET", repo + "/{kind:issues|pulls}/{number:[0-9]+}", self._subject),
            ("GET", repo + "/commits/{sha}", self._commit),
            ("GET", repo + "/pulls/{number:[0-9]+}/reviews", self._reviews),
            ("GET", repo + "/pulls/{number:[0-9]+}/reviews/{id}/comments", self._line_comments),
            ("GET", repo + "/{kind:issues|pulls}/comments/{id}", self._rendered),
            ("GET", repo + "/{kind:issues|pulls|commits}/{number:[0-9a-f]+}/comments", self._list),
            ("POST", repo + "/{kind:issues|commits}/{number:[0-9a-f]+}/comments", self._create),
            ("PATCH", repo + "/comments/{id}", self._change),
            ("DELETE", repo + "/comments/{id}", self._change),
            ("POST", repo + "/{kind:pulls}/{number:[0-9]+}/comments/{root}/replies", self._create),
            ("PATCH", repo + "/{kind:issues|pulls}/comments/{id}", self._change),
            ("DELETE", repo + "/{kind:issues|pulls}/comments/{id}", self._change),
            ("POST", repo + "/{target:issues/[0-9]+|(?:issues/|pulls/)?comments/[0-9]+}/reactions", self._react),
            *self.pulls.table(),
            ("GET", f"{hook}/deliveries", self._log),
            ("POST", hook + "/deliveries/{id}/attempts", self._redeliver),
        ]
        files = [web.get("/user-attachments/assets/{id}", self._upload), web.get("/signed/1-{id}.png", self._upload)]
        api = [web.route(method, path, self._guarded(handler)) for method, path, handler in table]
        return [*files, self.pulls.storage(), *api]

    def config(self):
        config = {"api_url": self.url, "webhook_secret": WEBHOOK_SECRET}
        if not self.as_app:
            return config | {"token": self.token}
        pem = app_key().private_bytes(
            serialization.Encoding.PEM, serialization.PrivateFormat.TraditionalOpenSSL, serialization.NoEncryption()
        )
        return config | {"app_id": APP_ID, "private_key": pem.decode()}

    # What people do.

    async def say(self, text):
        return await self.emit("issue_comment", self.comment(f"@{LOGIN} {text}"))

    async def forge(self, text):
        body = json.dumps(self.comment(f"@{LOGIN} {text}")).encode()
        return await self._post(body, signed(body, "issue_comment", secret="another secret"))

    def issue(self, number=1, *, user=MEMBER, title="Widgets wobble", body="They should not."):
        self.subjects[number] = self._writing(body, user) | {"number": number, "title": title}
        return self.subjects[number]

    def pull(self, number, **more):
        self.issue(number, **more).update(head={"ref": "round-down", "repo": {"id": 1}}, base={"ref": "main"})
        return self.subjects[number]

    def discussion(self, number, **more):
        self.issue(number, **more).update(category={"name": "Ideas"})
        return self.subjects[number]

    def review(self, text, state, number=3):
        self.reviews.append(review := self._writing(text, MEMBER) | {"state": state, "submitted_at": _now()})
        return {"action": "submitted", "review": review, "pull_request": self.subjects.get(number) or self.pull(number)}

    def upload(self, content):
        self.uploads[upload_id := str(uuid.uuid4())] = content
        return f"{self.url}/user-attachments/assets/{upload_id}"

    def samples(self):
        return github_samples.samples(self)

    def as_seen(self, text):
        """The prompt has the writer's own words first, and then what they quote."""
        return "\n".join(sorted(text.splitlines(), key=lambda line: line.startswith("> ")))

    async def deliver_sample(self, sample):
        await self.emit(sample.payload["event"], sample.payload)

    def comment(self, text, *, user=MEMBER, number=1, kind="issues", **more):
        """Adds a comment, on a line of code if `kind` is `pulls`, and returns the payload of its event.

        For `commits`, `number` is the commit's SHA.
        """
        comment = self._writing(text, user) | {"kind": kind, "number": number, **more}
        self.comments[comment["id"]] = comment
        payload = {"action": "created", "comment": comment, "sender": user}
        if kind == "commits":
            comment["commit_id"] = number
            return payload
        field, create = {
            "issues": ("issue", self.issue),
            "pulls": ("pull_request", self.pull),
            "discussions": ("discussion", self.discussion),
        }[kind]
        return payload | {field: self.subjects.get(number) or create(number)}

    async def edit(self, payload, text):
        payload["comment"].update(body=text, updated_at=_now())
        await self.emit("issue_comment", payload | {"action": "edited"})

    async def remove(self, payload):
        del self.comments[payload["comment"]["id"]]
        await self.emit("issue_comment", payload | {"action": "deleted"})

    async def emit(self, event, payload):
        body, guid = json.dumps({"repository": self.repository} | payload).encode(), str(uuid.uuid4())

        async def deliver():
            status = await self.attempt(event, body, guid)
            assert 200 <= status < 300, f"The door answered {status}"

        await deliver()
        return deliver

    async def attempt(self, event, body, guid):
        """Delivers once and logs the status, which is 0 if the door cannot be reached."""
        headers = signed(body, event, delivery_id=guid) | {
            "x-github-hook-id": HOOK_ID,
            "x-github-hook-installation-target-type": "integration" if self.as_app else "repository",
        }
        try:
            status = await self._post(body, headers)
        except ClientError:
            status = 0
        entry = {"id": next(self._ids), "guid": guid, "delivered_at": _now(), "status_code": status}
        self.deliveries.append(entry | {"event": event, "body": body.decode()})
        return status

    async def _post(self, body, headers):
        headers |= {"content-type": "application/json"}
        async with self.http.post(self.webhook_urls["events"], data=body, headers=headers) as response:
            return response.status

    def _writing(self, body, user):
        association = "MEMBER" if user == MEMBER else "NONE"
        ids = {"id": next(self._ids), "node_id": f"N_{uuid.uuid4().hex}"}
        return ids | {
            "body": body,
            "user": user,
            "author_association": association,
            "created_at": _now(),
            "updated_at": _now(),
        }

    # The REST API.

    def _guarded(self, handler):
        async def guard(request):
            if not request.headers.get("User-Agent"):
                return refusal(403, "Request forbidden by administrative rules")
            if not self._is_authorised(request):
                return refusal(401, "Bad credentials")
            return self.answers.pop(0) if self.answers else await handler(request)

        return guard

    def _is_authorised(self, request):
        token = request.headers.get("Authorization", "").removeprefix("Bearer ")
        if not self.as_app:
            return token == self.token
        if not (request.path.startswith("/app") or request.path.endswith("/installation")):
            return token in self.installation_tokens
        try:
            claims = jwt.decode(token, app_key().public_key(), ["RS256"], issuer=APP_ID, options={"require": ["iat"]})
        except jwt.InvalidTokenError:
            return False
        return claims["exp"] <= time.time() + 600

    async def _whoami(self, _):
        if self.as_app:
            return web.json_response(self.app)
        return web.json_response(self.account, headers={"X-OAuth-Scopes": self.scopes})

    async def _installation(self, _):
        return web.json_response({"id": 9})

    async def _grant(self, _):
        self.installation_tokens.append(f"ghs_{uuid.uuid4().hex}")
        return web.json_response({"token": self.installation_tokens[-1]}, status=201)

    async def _create(self, request):
        body, where = (await request.json())["body"], request.match_info
        fault = self.next_fault()
        if fault == "rate_limit":
            return refusal(403, "You have exceeded a secondary rate limit", {"Retry-After": str(self.retry_after_s)})
        if fault == "bad_credentials":
            return refusal(401, "Bad credentials")
        if fault == "permanent" or not body or len(body) > 65_536:
            return refusal(422, "Validation Failed")
        root = int(where["root"]) if "root" in where else None
        if root and (root not in self.comments or self.comments[root].get("in_reply_to_id")):
            return refusal(404, "Not Found")
        comment = await self.write_as_account(body, *_place(request), root)
        return self.reset(request) if fault else web.json_response(comment, status=201)

    async def write_as_account(self, body, kind, number, root):
        parent = {"parent_id" if kind == "discussions" else "in_reply_to_id": root}
        comment = self.comment(body, user=self.account, number=number, kind=kind, **parent)["comment"]
        channel = f"{REPOSITORY}{'@' if kind == 'commits' else '#'}{number}"
        await self.accept(Delivered(_entry_id(comment), channel, _seen(body), root and f"{_ENTRY_KINDS[kind]}:{root}"))
        return comment

    def rewrite(self, comment, body):
        comment.update(body=body, updated_at=_now())
        next(item for item in self.delivered if item.id == _entry_id(comment)).text = _seen(body)

    async def _graphql(self, request):
        body = await request.json()
        return web.json_response(await github_discussions.answer(self, body["query"], body["variables"]))

    async def _subject(self, request):
        kind, number = _place(request)
        subject = self.subjects.get(number)
        if not subject or "category" in subject or (kind == "pulls" and "head" not in subject):
            return refusal(404, "Not Found")
        if kind == "pulls" and subject in self.pulls.opened:
            subject = self.pulls.read(subject)
        if kind == "issues" and "head" in subject:
            subject = {key: value for key, value in subject.items() if key not in ("head", "base")}
            subject["pull_request"] = {"html_url": f"{self.url}/{REPOSITORY}/pull/{number}"}
        return web.json_response(subject | {"comments": len(self._comments_on("issues", number))})

    async def _commit(self, _):
        files = [{"filename": "a.py", "status": "modified"}]
        return web.json_response({"commit": {"message": "Tighten the bolts"}, "files": files})

    async def _reviews(self, request):
        return self.page(request, [review | {"state": review["state"].upper()} for review in self.reviews])

    async def _line_comments(self, request):
        review_id = int(request.match_info["id"])
        return self.page(
            request, [it for it in self.comments.values() if it.get("pull_request_review_id") == review_id]
        )

    async def _rendered(self, request):
        comment = self.comments[int(request.match_info["id"])]
        if request.headers["Accept"] not in ("application/vnd.github.html+json", "application/vnd.github.full+json"):
            return web.json_response(comment)
        images = [
            f'<img src="{self.url}/signed/1-{it}.png?v=4&amp;jwt=ok">' for it in self.uploads if it in comment["body"]
        ]
        return web.json_response({"id": comment["id"], "body_html": "".join(images)})

    async def _upload(self, request):
        if "Authorization" in request.headers or (self.repository["private"] and request.query.get("jwt") != "ok"):
            return web.Response(status=404)
        return web.Response(body=self.uploads[request.match_info["id"]])

    def _comments_on(self, kind, number):
        return [item for item in self.comments.values() if (item["kind"], item["number"]) == (kind, number)]

    async def _change(self, request):
        comment = self.comments.get(int(request.match_info["id"]))
        if not comment or comment["kind"] != request.match_info.get("kind", "commits"):
            return refusal(404, "Not Found")
        if request.method == "DELETE":
            del self.comments[comment["id"]]
            return web.Response(status=204)
        self.rewrite(comment, (await request.json())["body"])
        return web.json_response(comment)

    async def _react(self, request):
        content = (await request.json())["content"]
        if content not in REACTIONS:
            return refusal(422, "Validation Failed")
        self.reactions.append((request.match_info["target"], content))
        return web.json_response({"content": content}, status=201)

    async def _list(self, request):
        comments, since = self._comments_on(*_place(request)), request.query.get("since", "")
        return self.page(request, [item for item in comments if item["updated_at"] >= since])

    async def _log(self, request):
        return self.page(request, self.deliveries[::-1])

    async def _redeliver(self, request):
        delivery = next(item for item in self.deliveries if item["id"] == int(request.match_info["id"]))
        await self.attempt(delivery["event"], delivery["body"].encode(), delivery["guid"])
        return web.json_response({}, status=202)

    def page(self, request, items, field=None):
        page, size = int(request.query.get("page", 1)), min(int(request.query.get("per_page", 30)), self.page_size)
        more = {"Link": f'<{request.url.update_query(page=page + 1)}>; rel="next"'} if page * size < len(items) else {}
        shown = items[(page - 1) * size : page * size]
        return web.json_response({"total_count": len(items), field: shown} if field else shown, headers=more)


def _entry_id(comment):
    return f"{_ENTRY_KINDS[comment['kind']]}:{comment['id']}"


def _place(request):
    kind, number = request.match_info["kind"], request.match_info["number"]
    return kind, number if kind == "commits" else int(number)


def _seen(body):
    return re.sub(r"\A<!--.*?-->\n\n", "", body)
