"""The shape in which the API gives the state of a thing. The console, the commands and `doctor` only show it."""

from typing import Literal, NamedTuple, TypedDict

Tone = Literal["good", "busy", "warn", "bad", "neutral"]


class State(TypedDict):
    name: str
    tone: Tone
    summary: str
    advice: str
    cause: str | None


class Meaning(NamedTuple):
    """What one state means, and what to do about it."""

    tone: Tone
    summary: str
    advice: str = ""


class States(dict[str, Meaning]):
    """The states that one kind of thing can be in, by name."""

    def of(self, name: str, cause: str | None = None) -> State:
        tone, summary, advice = self[name]
        return {"name": name, "tone": tone, "summary": summary, "advice": advice, "cause": cause}
