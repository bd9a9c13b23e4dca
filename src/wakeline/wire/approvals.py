"""What a coding agent's runner and the gateway say to each other about approvals, modes and `/diff`."""

from typing import Annotated, Literal

from pydantic import Field

from wakeline.wire.turn import Body

Mode = Literal["ask", "edits", "plan"]
DEFAULT_MODEL = "default"
"""A session's model once it has been reset. Its conversation may still be on the model that was chosen before."""

ALLOW, DENY = "Allow", "Deny"
ALLOW_FOR_THREAD = "Allow for this thread"
DENY_WITH_REASON = "Deny with a reason"

EDITS = "Edit(./**)"
"""The rule for changing ordinary files in the working directory. The mode `edits` grants it."""
MAX_RULES = 8
MAX_RULE_LENGTH = 200
MAX_NEEDS = 50
MAX_FULL_TEXT_LENGTH = 250_000

DIFF_REQUESTED = "diff.requested"


def covers(rule: str, need: str) -> bool:
    """Whether `rule` allows `need`. A rule such as `Bash(npm test *)` allows any further arguments."""
    return rule == need or (rule.endswith(" *)") and (need.startswith(rule[:-2]) or need == f"{rule[:-3]})"))


class Excerpt(Body):
    text: str = Field(min_length=1, max_length=16_000, description="Markdown")
    full_text: str | None = Field(
        default=None, max_length=MAX_FULL_TEXT_LENGTH, description="What `text` shows only in part"
    )
    file_name: str = Field(default="request.txt", min_length=1, max_length=100, description="The name for `full_text`")


class NewApproval(Excerpt):
    purpose: Literal["tool", "edit", "plan"] = Field(
        "tool", description="The mode `plan` refuses an `edit`, and ends when a `plan` is allowed"
    )
    needs: list[str] = Field([], max_length=MAX_NEEDS, description="Nobody is asked if grants cover all of these")
    rules: list[Annotated[str, Field(pattern=r"^[^\x00-\x1f`]+$", max_length=MAX_RULE_LENGTH)]] = Field(
        [], max_length=MAX_RULES, description="What `Allow for this thread` grants"
    )
    timeout_s: float = Field(600, gt=0, le=86_400)
