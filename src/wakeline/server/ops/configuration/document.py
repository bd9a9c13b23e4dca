"""The shape of a configuration."""

from typing import Annotated, Any, TypeVar

from pydantic import AfterValidator, Field

from wakeline.wire.budget import Budget
from wakeline.workspace.bindings.rules import CheckedRules, DeliverTo, Folded, Strict
from wakeline.workspace.identity.names import fold

T = TypeVar("T")

# One transaction applies the whole document, and the workspace waits for it.
MAX_BINDINGS = 200
MAX_AGENTS = 200
MAX_SCHEDULES_OF_AGENT = 200


def _folded_keys(named: dict[str, T]) -> dict[str, T]:
    folded = {fold(name): value for name, value in named.items()}
    if len(folded) < len(named):
        raise ValueError("two names differ only in letter case or spaces")
    return folded


ByName = AfterValidator(_folded_keys)
Name = Annotated[str, Field(min_length=1, max_length=200)]


class BindingDocument(CheckedRules):
    adapter: Annotated[str, Folded] = Field(description="An adapter or a preset, such as slack or alertmanager")
    config: dict[str, Any] | None = Field(None, description="The provider account. Without it, the stored one stays")
    kept_secrets: list[str] = Field([], description="The fields of `config` that keep their stored values")
    same_account_as: Annotated[str | None, Folded] = Field(
        None, description="AGENT/BINDING: another binding, whose account this one shares"
    )


class ScheduleDocument(Strict):
    """Exactly one of `at`, `every_s` and `cron` says when."""

    prompt: str = Field(min_length=1, max_length=20_000, description="What the agent is told when it fires")
    at: str | None = Field(None, description="Once, at this ISO 8601 time. Once that has passed, it is left alone")
    every_s: float | None = Field(None, description="Again and again, this many seconds apart")
    cron: str | None = Field(None, description="A five-field cron expression")
    timezone: str | None = Field(None, description="An IANA zone. By default the binding's or the workspace's")
    check: str | None = Field(None, max_length=200, description="Wake only if this check of the daemon's has news")
    deliver_to: DeliverTo | None = Field(None, description="Where the replies go")
    paused: bool = False


class AgentDocument(Strict):
    name: str | None = Field(None, description="What people see. By default the uid")
    budget: Budget | None = None
    may_delegate_to: list[Annotated[str, Folded]] = Field([], max_length=100, description="Uids of other agents")
    bindings: Annotated[dict[Name, BindingDocument], ByName] = Field({}, max_length=MAX_BINDINGS)
    schedules: Annotated[dict[Name, ScheduleDocument], ByName] = Field({}, max_length=MAX_SCHEDULES_OF_AGENT)


class Configuration(Strict):
    agents: Annotated[dict[Name, AgentDocument], ByName] = Field({}, max_length=MAX_AGENTS, description="By uid")
