"""A budget, as admins give it and are shown it."""

import re
import unicodedata
from typing import Annotated, Any, cast

from pydantic import BeforeValidator, ConfigDict, Field, with_config
from typing_extensions import TypedDict

_GROUPED = re.compile(r"\d{1,3}(,\d{3})+(\.\d+)?")


def _as_typed(value: object) -> object:
    """Takes a number as people type it, such as `$20`, `1,000,000` or with full-width digits."""
    if isinstance(value, bool):
        raise ValueError("must be a number")
    if not isinstance(value, str):
        return value
    text = unicodedata.normalize("NFKC", value).strip().removeprefix("$")
    return text.replace(",", "") if _GROUPED.fullmatch(text) else text


_Number = BeforeValidator(_as_typed)
_MOST = 10**15


@with_config(ConfigDict(extra="forbid"))
class Budget(TypedDict, total=False):
    """Limits on spending. A field that is absent is no limit. In a change, null removes that limit."""

    turns_per_day: Annotated[int, Field(ge=0, le=_MOST), _Number] | None
    tokens_per_day: Annotated[int, Field(ge=0, le=_MOST), _Number] | None
    usd_per_day: Annotated[float, Field(ge=0, le=_MOST, allow_inf_nan=False), _Number] | None
    tokens_per_turn: Annotated[int, Field(gt=0, le=_MOST), _Number] | None
    usd_per_turn: Annotated[float, Field(gt=0, le=_MOST, allow_inf_nan=False), _Number] | None


# The OpenAPI document needs different names for the types of requests and of answers.
class SavedBudget(Budget):
    """The limits that are set."""


def changed_budget(budget: Budget | None, change: Budget | None) -> Budget | None:
    """Applies a change, field by field. A change of None removes the budget, and so does removing its last limit."""
    fields: dict[str, Any] = {} if change is None else {**(budget or {}), **change}
    return cast(Budget, {name: limit for name, limit in fields.items() if limit is not None}) or None
