"""Messages that read as English everywhere, and that the console can translate when it shows them."""

import re
from collections.abc import Iterable, Mapping
from typing import Self

_PLACEHOLDER = re.compile(r"\{(\w+)\}")


class Message(str):
    """English text that remembers the template and the arguments that it was made from.

    Slicing, concatenating or formatting it gives a plain string, which can no longer be translated.
    """

    template: str
    arguments: Mapping[str, str]

    @classmethod
    def of(cls, template: str, arguments: Mapping[str, str]) -> Self:
        message = cls(fill(template, arguments))
        message.template, message.arguments = template, arguments
        return message


def msg(template: str, /, **arguments: object) -> str:
    """Marks English text for translation, and fills its `{name}` placeholders.

    Text without arguments is its own key in the catalogue, so it is returned unchanged.
    """
    if not arguments:
        return template
    return Message.of(template, {name: it if isinstance(it, str) else str(it) for name, it in arguments.items()})


def fill(template: str, arguments: Mapping[str, object]) -> str:
    """Replaces `{name}` placeholders. Unlike `str.format`, it leaves all other braces alone."""
    return _PLACEHOLDER.sub(lambda found: str(arguments.get(found[1], found[0])), template)


def join_messages(separator: str, messages: Iterable[str]) -> str:
    """Like `separator.join`, but each of the messages can still be translated."""
    parts = {f"cause_{index}": message for index, message in enumerate(messages)}
    return msg(separator.join(f"{{{name}}}" for name in parts), **parts)


def message_of(error: BaseException) -> str:
    """Like `str(error)`, but a `Message` keeps its template and arguments."""
    text = str(error)
    return keep_translatable(error.args[0], text) if error.args and isinstance(error.args[0], Message) else text


def keep_translatable(original: str, edited: str) -> str:
    """Returns `original` if an edit, such as masking secrets, changed nothing. Otherwise its arguments are dropped."""
    return original if edited == original else edited
