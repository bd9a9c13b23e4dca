"""The schema of a binding's rules, as an admin submits them."""

from typing import Annotated, Any, Literal, Self

from pydantic import BaseModel, BeforeValidator, ConfigDict, Field, field_validator

from wakeline.common.timezones import require_zone
from wakeline.wire.budget import Budget, changed_budget
from wakeline.wire.facts import MAX_ID_LENGTH
from wakeline.workspace.bindings import filters
from wakeline.workspace.identity.names import fold

MAX_SENDER_BUDGETS = 1000

Folded = BeforeValidator(lambda value: fold(value) if isinstance(value, str) else value)
NativeId = Annotated[str, Field(min_length=1, max_length=MAX_ID_LENGTH, coerce_numbers_to_str=True)]


class Strict(BaseModel):
    model_config = ConfigDict(extra="forbid", str_strip_whitespace=True, hide_input_in_errors=True)


class Filters(Strict):
    cel: str | None = Field(None, max_length=filters.MAX_LENGTH)


class NewFilters(Filters):
    """Filters in a request. Only these are compiled to validate them, so stored rules load quickly under the lock."""

    @field_validator("cel")
    @classmethod
    def _compiles(cls, source: str | None) -> str | None:
        if source:
            filters.check_filter(source)
        return source or None


class DeliverTo(Strict):
    binding: Annotated[str, Folded] = Field(description="The name of another binding of the same agent")
    channel_id: NativeId = Field(description="The provider's id of the channel")


class Rules(Strict):
    enabled: bool = True
    filters: Filters | None = None
    group_message_policy: Annotated[Literal["record_only", "ignore", "may_intervene"], Folded] = "record_only"
    sender_policy: Annotated[Literal["trusted", "approved", "anyone"], Folded] = "trusted"
    session_scope: Annotated[Literal["thread", "channel"], Folded] = "thread"
    settle_ms: int | None = Field(None, ge=0, le=600_000, description="If unset, a turn starts at once")
    pace: Annotated[Literal["auto", "off"], Folded] = Field(
        "auto", description="Whether a storm of machine events is gathered into digests. With off, each has a turn"
    )
    max_age: float = Field(
        86_400, gt=0, le=31_536_000, description="Seconds after which a chat turn is not run unasked"
    )
    deliver_to: DeliverTo | None = None
    approvers: list[NativeId] = Field([], max_length=100, description="Senders who may allow a tool request")
    board_access: bool = False
    streaming: bool = Field(True, description="Show a reply while it is written")
    timezone: str | None = Field(None, description="For senders whose zone is not known. If unset, the workspace's")
    budget: Budget | None = Field(None, description="For all of the binding's turns together")
    sender_budget: Budget | None = Field(None, description="For each sender")
    sender_budgets: dict[NativeId, Budget] = Field(
        {}, max_length=MAX_SENDER_BUDGETS, description="By sender id: limits that replace those of `sender_budget`"
    )
    directories: dict[NativeId, Annotated[str, Field(pattern=r"^[^\s,=/][^\s,=]{0,63}$")]] = Field(
        {}, max_length=1000, description="By channel id, repository or `*`: the name of a daemon's `--cwd` to work in"
    )
    standing_orders: dict[NativeId, Annotated[str, Field(max_length=8000)]] = Field(
        {}, max_length=1000, description="By channel id: what the agent is told in every turn there"
    )

    def without_empty_budgets(self) -> Self:
        of_senders = {who: own for who, it in self.sender_budgets.items() if (own := changed_budget(None, it))}
        budgets = {name: changed_budget(None, getattr(self, name)) for name in ("budget", "sender_budget")}
        return self.model_copy(update={**budgets, "sender_budgets": of_senders})


class CheckedRules(Rules):
    """Rules in a request."""

    filters: NewFilters | None = None

    @field_validator("timezone")
    @classmethod
    def _known_zone(cls, typed: str | None) -> str | None:
        return require_zone(typed) if typed else None


class BindingChange(CheckedRules):
    """The body of PUT, which replaces the rules, and of PATCH, which changes only what it names."""

    config: dict[str, Any] | None = Field(None, description="The provider account; see the adapter's `config_schema`")
    config_ref: Annotated[str | None, Folded] = Field(
        None, description="Another binding's `config_ref`, to share its account"
    )
