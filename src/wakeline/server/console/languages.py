"""The console's languages. English text is its own key in the other catalogues."""

import re
import tomllib
from functools import cache
from importlib.resources import files
from typing import Literal

from fastapi import Request

LANGUAGES = {"en": "English", "ja": "日本語"}
LANGUAGE_COOKIE = "wakeline_language"

_LABELS = {
    "im_dm": "Direct message",
    "im_group": "Group chat",
    "task_submitted_for_verify": "Task ready to verify",
    "turn_dead": "Turn given up",
}


@cache
def catalogue(language: str, table: Literal["texts", "messages"] = "texts") -> dict[str, str]:
    """`texts` are the console's own. `messages` are the rest of the server's, which arrive with their gaps filled."""
    if language == "en":
        return {}
    return dict(
        tomllib.loads((files("wakeline.server.console") / "locales" / f"{language}.toml").read_text("utf-8"))[table]
    )


@cache
def _patterns(language: str) -> list[tuple[re.Pattern[str], str]]:
    messages = catalogue(language, "messages").items()
    return [(_pattern(text), translated) for text, translated in messages if "{" in text]


def _pattern(text: str) -> re.Pattern[str]:
    start, *rest = re.split(r"\{(\w+)\}", text)
    gaps = [f"(?P<{name}>.*?){re.escape(after)}" for name, after in zip(rest[::2], rest[1::2], strict=True)]
    # Atomic groups keep the match linear in the length of a user's text.
    return re.compile(re.escape(start) + "".join(f"(?>{gap})" for gap in gaps[:-1]) + gaps[-1], re.DOTALL)


def language_of(request: Request) -> str:
    """The one chosen in the settings, else the browser's first that the console has."""
    accepted = re.findall(r"(?:^|,)\s*([a-z]+)", request.headers.get("accept-language", "").lower())
    return next((tag for tag in (request.cookies.get(LANGUAGE_COOKIE, ""), *accepted) if tag in LANGUAGES), "en")


def translate(language: str, text: str, /, **values: object) -> str:
    translated = catalogue(language).get(text, text)
    return translated.format(**values) if values else translated


def translate_message(language: str, message: str) -> str:
    """A sentence that the server has filled in, such as a refusal or a notification. An unknown one stays as it is."""
    if whole := catalogue(language, "messages").get(message):
        return whole
    for pattern, translated in _patterns(language):
        if found := pattern.fullmatch(message):
            return translated.format(**{name: _part(language, name, it) for name, it in found.groupdict().items()})
    return message


def _part(language: str, name: str, value: str) -> str:
    """A gap named `word…` holds a fixed word, and `cause` one of Wakeline's own sentences. Any other is a user's."""
    if name.startswith("word"):
        return label(language, value)
    return catalogue(language, "messages").get(value, value) if name == "cause" else value


def label(language: str, word: str) -> str:
    """A status or another fixed word, such as `in_progress`, as people read it."""
    return translate(language, _LABELS.get(word) or word.replace("_", " ").capitalize())
