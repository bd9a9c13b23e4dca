"""Chooses the console's language, and translates with the gettext catalogues in `locales/`."""

import re
from functools import cache
from pathlib import Path

from babel.messages.pofile import read_po
from fastapi import Request

from wakeline.i18n import Message, fill

LANGUAGES = {"en": "English", "ja": "日本語"}
LANGUAGE_COOKIE = "wakeline_language"
LOCALES = Path(__file__).with_name("locales")
SERVER_CONTEXT = "server"
"""The `msgctxt` of messages from Python code. It keeps an agent's "Done" from being translated as the status."""

_LABELS = {
    "backing_off": "Trying again soon",
    "behind": "Waits its turn",
    "credentials_refused": "Paused: credentials refused",
    "im_dm": "Direct message",
    "im_group": "Group chat",
    "queued": "In the queue",
    "task_submitted_for_verify": "Task ready to verify",
    "turn_dead": "Turn given up",
}


@cache
def catalogue(language: str) -> dict[tuple[str | None, str], str]:
    """Translations by context and English text. The `.po` file is read directly, so there is nothing to compile."""
    if language == "en":
        return {}
    with (LOCALES / f"{language}.po").open("rb") as file:
        return {(it.context, str(it.id)): str(it.string) for it in read_po(file) if it.id and it.string}


def language_of(request: Request) -> str:
    """The language chosen in the settings, or else the browser's most preferred one that the console supports."""
    accepted = re.findall(r"(?:^|,)\s*([a-z]+)", request.headers.get("accept-language", "").lower())
    return next((tag for tag in (request.cookies.get(LANGUAGE_COOKIE, ""), *accepted) if tag in LANGUAGES), "en")


def translate(language: str, text: str, /, **values: object) -> str:
    """Translates a template's own text. Templates call this as `_`."""
    return fill(catalogue(language).get((None, text), text), values)


def translate_message(language: str, message: str) -> str:
    """Translates an error, a reason or another text from the server. Text that has no translation is unchanged."""
    if language == "en":
        return message
    if not isinstance(message, Message):
        return catalogue(language).get((SERVER_CONTEXT, message), message)
    template = catalogue(language).get((SERVER_CONTEXT, message.template), message.template)
    return fill(template, {name: _argument(language, name, value) for name, value in message.arguments.items()})


def _argument(language: str, name: str, value: str) -> str:
    """An argument's name says whether it is a nested message, a fixed word or, by default, a user's own text."""
    if name.startswith("cause"):
        return translate_message(language, value)
    return label(language, value) if name.endswith(("kind", "status", "verb")) else value


def label(language: str, word: str) -> str:
    """The display name of a status or another fixed word, such as "In progress" for `in_progress`."""
    return translate(language, _LABELS.get(word) or word.replace("_", " ").capitalize())
