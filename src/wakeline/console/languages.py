"""The console's languages. English text is its own key in the other catalogues."""

import re
import tomllib
from functools import cache
from importlib.resources import files

from fastapi import Request

LANGUAGES = {"en": "English", "ja": "日本語"}
LANGUAGE_COOKIE = "wakeline_language"


@cache
def catalogue(language: str) -> dict[str, str]:
    return dict(_read(language).get("texts", {}))


def _read(language: str) -> dict[str, dict[str, str]]:
    if language == "en":
        return {}
    return tomllib.loads((files("wakeline.console") / "locales" / f"{language}.toml").read_text("utf-8"))


@cache
def _patterns(language: str) -> list[tuple[re.Pattern[str], str]]:
    return [(_pattern(text), translated) for text, translated in _read(language).get("messages", {}).items()]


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
    if message in catalogue(language):
        return catalogue(language)[message]
    for pattern, translated in _patterns(language):
        if found := pattern.fullmatch(message):
            return translated.format(**found.groupdict())
    return message


def label(language: str, word: str) -> str:
    """A status or another fixed word, such as `in_progress`, as people read it."""
    return translate(language, word.replace("_", " ").capitalize())
