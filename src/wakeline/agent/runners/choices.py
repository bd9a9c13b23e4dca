"""Shows a coding agent's own multiple-choice question as a card."""

from collections.abc import Sequence
from dataclasses import dataclass

from wakeline.agent.runners.previews import masked
from wakeline.agent.turn import Turn
from wakeline.common.clipping import shorten
from wakeline.common.inline_text import as_prose, one_line
from wakeline.common.logs import log
from wakeline.errors import Refusal

_MAX_OPTIONS = 9
_MAX_LABEL_LENGTH = 70


@dataclass(frozen=True)
class Choice:
    question: str
    options: Sequence[tuple[str, str | None]]
    """Each option's label and description."""
    several: bool = False
    takes_text: bool = True


async def choose(turn: Turn, choice: Choice, timeout_s: float) -> str | None:
    """The chosen option's label, or what the person wrote in its place. None if nobody answered."""
    options = choice.options[:_MAX_OPTIONS]
    other = "Several, or something else" if choice.several else "Something else" if options else "Write an answer"
    buttons = [one_line(masked(label), _MAX_LABEL_LENGTH) for label, _ in options]
    if len({*(button.casefold() for button in buttons), other.casefold(), ""}) < len(buttons) + 2:
        buttons = [f"{number}. {button}" for number, button in enumerate(buttons, 1)]
    explained = [
        f"- **{as_prose(button, _MAX_LABEL_LENGTH + 5)}**: {as_prose(masked(description), 300)}"
        for button, (_, description) in zip(buttons, options, strict=True)
        if description
    ]
    text = "\n".join([shorten(masked(choice.question), 4000), "", *explained]).strip()
    written = [other] if choice.takes_text else []
    try:
        asked = await turn.ask(text, [*buttons, *written], timeout_s=timeout_s, other=other if written else None)
    except Refusal as error:
        log.warning("the agent's question could not be asked", error=error.message)
        return None
    return options[buttons.index(asked.answer)][0] if asked.answer in buttons else asked.reason
