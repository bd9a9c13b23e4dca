"""The GitHub adapter class: capabilities, set-up guide and config check."""

from collections.abc import AsyncIterator

from wakeline.adapters.api import (
    Account,
    Adapter,
    Attachment,
    Capabilities,
    Channel,
    Context,
    PullRequests,
    Send,
    Sent,
    ThreadHistory,
    Way,
    msg,
)
from wakeline.adapters.github.checks import Checks
from wakeline.adapters.github.client import Client
from wakeline.adapters.github.config import GitHubConfig
from wakeline.adapters.github.discussions import Discussions
from wakeline.adapters.github.files import Files
from wakeline.adapters.github.identity import APP_SUFFIX, Identity
from wakeline.adapters.github.inbound import Inbound
from wakeline.adapters.github.markdown import marked_length
from wakeline.adapters.github.outbound import Outbound
from wakeline.adapters.github.posts import Posts
from wakeline.adapters.github.pull_requests import GitHubPullRequests
from wakeline.adapters.github.read_back import ReadBack
from wakeline.adapters.github.redelivery import Redelivery

_REDELIVERY_INTERVAL_S = 300
_EVENTS = (
    "Issues, Issue comments, Pull requests, Pull request reviews, Pull request review comments, Check runs, Statuses "
    "and Pushes"
)


class GitHubAdapter(Adapter[GitHubConfig]):
    config_model = GitHubConfig
    capabilities = Capabilities(
        inbound=frozenset({"entry", "edit", "removal", "action", "attachment", "thread", "trust"}),
        outbound=frozenset({"post", "reply", "edit", "delete", "react"}),
        text_limit=65_536,
        recovery="read_back",
        send_interval_s=1,
        may_be_public=True,
        reads=frozenset({"thread"}),
        pull_requests=True,
    )
    ways = (
        Way("As a user, with a token", needs=("token",), generates={"webhook_secret": ""}),
        Way("As a GitHub App", needs=("app_id", "private_key"), generates={"webhook_secret": ""}),
    )

    def __init__(self, config: GitHubConfig, context: Context) -> None:
        super().__init__(config, context)
        is_app = config.token is None
        self._client = Client(config, context)
        self._identity = Identity(self._client, context, is_app=is_app)
        self._files = Files(self._client, context.http, config.api_url)
        discussions, posts = Discussions(self._client), Posts(self._identity, self._files, config.mention)
        self._outbound = Outbound(self._client, self._identity, discussions)
        self._read_back = ReadBack(self._client, discussions, posts)
        self.inbound = Inbound(config, self._client, posts)
        self._pull_requests = GitHubPullRequests(self._client, Checks(self._client, context.http, config.api_url))
        self.redelivery = Redelivery(self._client, context, is_app=is_app)

    @classmethod
    def setup_guide(cls, agent_name: str) -> str:
        return msg(
            "Choose who {name} replies as:\n\n"
            "- **A user.** Create a token at https://github.com/settings/personal-access-tokens/new with "
            "write access to *Issues*\n  and *Pull requests*, and to *Webhooks* so that missed events can be "
            "fetched again. That is `token`.\n"
            "  Such a fine-grained token cannot write where its user is only a collaborator, as an invited bot account "
            "is, nor in\n  several organisations. There, use an App, or a classic token with the scope `repo` from "
            "https://github.com/settings/tokens/new\n"
            "- **A GitHub App.** Create one at https://github.com/settings/apps/new with write access to "
            "*Issues* and\n  *Pull requests*, generate a private key, and install the App. Give `app_id` and "
            "`private_key`.\n\n"
            "GitHub must be able to reach this server, so start it with `--public-url`.\n",
            name=agent_name,
        )

    def next_steps(self) -> str:
        where = msg("the repository's **Settings → Webhooks**") if self.config.token else msg("the App's settings")
        return msg(
            "In {cause}, enter the URL `{url}` and your `webhook_secret`. Subscribe to {events}, and to each "
            "event in `wake_on`. Then mention the account in a comment.",
            cause=where,
            url=self.context.webhook_url("events"),
            events=_EVENTS,
        )

    async def check(self) -> Account:
        login = await self._identity.fetch()
        problems = await (self._token_problems() if self.config.token else self._app_problems())
        return Account(name=f"@{login.removesuffix(APP_SUFFIX)}", problems=tuple(problems))

    async def _token_problems(self) -> list[str]:
        # Only a classic token tells its scopes.
        scopes = (await self._client.read("/user")).headers.get("X-OAuth-Scopes")
        if scopes is None or {"repo", "public_repo"} & {scope.strip() for scope in scopes.split(",")}:
            return []
        return ["The token cannot comment. Give it the scope `repo` or `public_repo`."]

    async def _app_problems(self) -> list[str]:
        app = (await self._client.read("/app")).json()
        problems = [
            f"The App cannot comment without write access to `{name}`. Grant it under Permissions & events."
            for name in ("issues", "pull_requests")
            if app.get("permissions", {}).get(name) != "write"
        ]
        needed = {"issue_comment", *(rule.partition(":")[0].partition(".")[0] for rule in self.config.wake_on)}
        problems += [
            f"The App is not subscribed to `{event}`. Tick it under Permissions & events."
            for event in sorted(needed.difference(app.get("events", [])))
        ]
        if app.get("installations_count") == 0:
            problems.append("The App is not installed anywhere. Choose Install App in its settings.")
        return problems

    def measure(self, markdown: str) -> int:
        return marked_length(markdown)

    async def send(self, send: Send) -> Sent:
        return await self._outbound.send(send)

    async def find_sent(self, send: Send) -> Sent | None:
        return await self._outbound.find(send)

    async def read_thread(self, channel: Channel, thread_id: str, limit: int) -> ThreadHistory:
        return await self._read_back.thread(channel, thread_id, limit)

    def pull_requests(self) -> PullRequests:
        return self._pull_requests

    def download(self, attachment: Attachment) -> AsyncIterator[bytes]:
        return self._files.download(attachment.ref)

    async def maintain(self) -> float:
        await self._identity.refresh()
        await self.redelivery.run()
        return _REDELIVERY_INTERVAL_S
