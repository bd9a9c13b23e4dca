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
    if language == "en":
        return {}
    return tomllib.loads((files("wakeline.console") / "locales" / f"{language}.toml").read_text("utf-8"))


def language_of(request: Request) -> str:
    """The one chosen in the settings, else the browser's first that the console has."""
    accepted = re.findall(r"(?:^|,)\s*([a-z]+)", request.headers.get("accept-language", "").lower())
    return next((tag for tag in (request.cookies.get(LANGUAGE_COOKIE, ""), *accepted) if tag in LANGUAGES), "en")


def translate(language: str, text: str, /, **values: object) -> str:
    translated = catalogue(language).get(text, text)
    return translated.format(**values) if values else translated


def label(language: str, word: str) -> str:
    """A status or another fixed word, such as `in_progress`, as people read it."""
    return translate(language, word.replace("_", " ").capitalize())
