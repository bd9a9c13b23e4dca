"""Tools that open a pull request, and bring what happens on one to this session."""

import asyncio
from collections.abc import AsyncIterator, Awaitable, Callable
from contextlib import asynccontextmanager
from dataclasses import dataclass
from typing import TypedDict, TypeVar

from pydantic import ConfigDict, Field

from wakeline.adapters.api import (
    CredentialsRefused,
    NewPullRequest,
    Permanent,
    ProviderError,
    PullRequest,
    PullRequests,
)
from wakeline.common.ids import derived_id
from wakeline.common.inline_text import as_code
from wakeline.errors import Conflict, Unavailable
from wakeline.pipeline.outbox.enqueue import destinations
from wakeline.pipeline.providers.running_adapter import RunningAdapter
from wakeline.pipeline.tools.declaration import ToolContext, turn_tool
from wakeline.pipeline.tools.turn_token import lock_turn
from wakeline.pipeline.triggers.records import Origin
from wakeline.pipeline.triggers.watches import require_room, start_watch, view_of
from wakeline.store.transaction import Tx
from wakeline.wire.turn import Body, Command
from wakeline.workspace.bindings.routing import Binding, routing_of
from wakeline.workspace.identity.callers import Caller
from wakeline.workspace.mirror.records import find_entry
from wakeline.workspace.notifications.wakes import last_request
from wakeline.workspace.sessions.watches import PullRequestView

T = TypeVar("T")

# MCP clients give up on a call after a minute or so.
_TIMEOUT_S = 25
_MAX_NAME_LENGTH = 80


class PullRequestToOpen(Body):
    model_config = ConfigDict(str_strip_whitespace=True)

    repository: str = Field(min_length=1, max_length=500, description="`owner/name`, or the git remote's URL")
    head: str = Field(min_length=1, max_length=250, description="The branch that you have pushed")
    title: str = Field(min_length=1, max_length=256)
    body: str = Field("", max_length=60_000, description="Markdown: what changes, and why")
    base: str | None = Field(None, max_length=250, description="By default the repository's default branch")
    draft: bool = False


class PullRequestToWatch(Body):
    model_config = ConfigDict(str_strip_whitespace=True)

    pull_request: str = Field(min_length=1, max_length=500, description="Its URL, or `owner/name#number`")


class OnePullRequest(TypedDict):
    pull_request: PullRequestView


@dataclass(frozen=True)
class _Asker:
    name: str | None
    sender_id: str | None = None
    adapter: str | None = None


@dataclass(frozen=True)
class _Request:
    """What the tools need to know of the turn that calls them."""

    turn_id: str
    origin: Origin
    asker: _Asker
    in_public: bool
    bindings: list[Binding]

    def require_private_place(self, repository_is_public: bool | None) -> None:
        if self.in_public and not repository_is_public:
            raise Conflict("That repository is private and this conversation is public, so its news cannot come here")


@turn_tool("POST /pull-requests", command=Command("pull-request open", prints="pull_request"))
async def open_pull_request(context: ToolContext, caller: Caller, wanted: PullRequestToOpen) -> OnePullRequest:
    """Opens a pull request for a branch that you have already pushed, and credits whoever asked. A repeat returns the
    same one. Its reviews, failed checks, conflicts and merge then wake you here, so end your turn with its `url`
    instead of polling. More people can read it than this conversation: describe the change, and quote nobody.
    """
    request = await context.store.write(caller.workspace_id, _read_request, caller)
    binding, running, repository = await _find(context, request, lambda host: host.repository(wanted.repository))
    request.require_private_place(repository.public)
    host, head = running.adapter.pull_requests(), wanted.head.removeprefix("refs/heads/")
    new = NewPullRequest(
        key=derived_id(request.turn_id, head).replace("-", "")[:24],
        repository=repository.name,
        head=head,
        base=wanted.base or repository.default_branch,
        title=" ".join(wanted.title.split()),
        body="\n\n".join(filter(None, (wanted.body, _credit(caller.name, request.asker, binding, host)))),
        draft=wanted.draft,
    )
    async with _calling(running):
        pull = await host.open(new)
    return await _watch(context, request, binding, pull, take_over=False)


@turn_tool("POST /pull-requests/watch", command=Command("pull-request watch", prints="pull_request"))
async def watch_pull_request(context: ToolContext, caller: Caller, wanted: PullRequestToWatch) -> OnePullRequest:
    """Makes the reviews, failed checks, conflicts and merge of a pull request wake you here. Use it for one that was
    not opened with `open_pull_request`. It takes over from any other conversation that watches it.
    """
    request = await context.store.write(caller.workspace_id, _read_request, caller)
    binding, _, pull = await _find(context, request, lambda host: host.read(wanted.pull_request))
    request.require_private_place(pull.channel.public)
    if pull.state != "open":
        raise Conflict(f"That pull request is {pull.state}, so there is nothing to watch")
    return await _watch(context, request, binding, pull, take_over=True)


def _read_request(tx: Tx, caller: Caller) -> _Request:
    current = lock_turn(tx, caller)
    session, turn, routing = current.session, current.turn, routing_of(tx)
    bindings = [
        it
        for it in routing.by_id.values()
        if it.agent_id == session.agent_id and it.rules.enabled and it.capabilities and it.capabilities.pull_requests
    ]
    if not bindings:
        raise Conflict("You have no enabled binding to a code host. An admin adds one with `wakeline connect github`")
    require_room(tx, session.id)
    asker, home = _Asker(None), routing.by_id.get(session.binding_id or "")
    if home and (entry := find_entry(tx, session.channel_id or "", turn.reply_to_id or "")):
        asker = _Asker(entry.author_name, entry.author_id, home.adapter)
    elif notification := last_request(tx, session.id):
        asker = _Asker(notification.actor_name)
    [where] = destinations(tx, [session])
    in_public = bool(where and where.channel and where.channel.public)
    bindings.sort(key=lambda binding: binding is not home)
    return _Request(turn.id, Origin.of_turn(tx, session, turn), asker, in_public, bindings)


async def _find(
    context: ToolContext, request: _Request, read: Callable[[PullRequests], Awaitable[T]]
) -> tuple[Binding, RunningAdapter, T]:
    """Uses the first of the agent's bindings whose account can see the repository."""
    refusals = []
    for binding in request.bindings:
        _, running = await context.adapters.binding(binding.workspace_id, binding.agent_uid, binding.name)
        try:
            async with _calling(running):
                return binding, running, await read(running.adapter.pull_requests())
        except Conflict as refusal:
            refusals.append(refusal)
    raise refusals[0]


@asynccontextmanager
async def _calling(running: RunningAdapter) -> AsyncIterator[None]:
    try:
        async with asyncio.timeout(_TIMEOUT_S):
            yield
    except (Permanent, CredentialsRefused) as error:
        raise Conflict(running.describe(error)) from None
    except (ProviderError, TimeoutError) as error:
        raise Unavailable(f"{running.describe(error)}. Call this again: a repeat does no harm") from None


async def _watch(
    context: ToolContext, request: _Request, binding: Binding, pull: PullRequest, *, take_over: bool
) -> OnePullRequest:
    # The turn is not checked again: if it was stopped meanwhile, its pull request exists all the same.
    if pull.state == "open":
        await context.store.write(
            binding.workspace_id, lambda tx: start_watch(tx, request.origin, binding, pull, take_over=take_over)
        )
    return {"pull_request": view_of(pull)}


def _credit(agent_name: str, asker: _Asker, binding: Binding, host: PullRequests) -> str:
    """Gives only the asker's name: no word of theirs, and no link to the conversation or name of it."""
    agent = as_code(agent_name, _MAX_NAME_LENGTH)
    if asker.sender_id and asker.adapter == binding.adapter:
        return f"Opened by {agent} at the request of {host.mention(asker.sender_id)}."
    # Where a person has set no name, a provider may give their email address.
    if name := (asker.name or "").lstrip("@").partition("@")[0].strip():
        return f"Opened by {agent} at the request of {as_code(name, _MAX_NAME_LENGTH)}."
    return f"Opened by {agent}."
