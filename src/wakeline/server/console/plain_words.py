"""Rewords for people the validation messages that the API words for developers."""

from wakeline.i18n import Message, msg

_EMPTY = msg("Fill this in")
_PLAIN = {
    "Field required": _EMPTY,
    "Input should be a valid string": _EMPTY,
    "it must not be blank": _EMPTY,
    "String should have at least {min_length} character{s}": msg("Use at least {min_length} characters"),
    "String should have at most {max_length} character{s}": msg("Use at most {max_length} characters"),
    "List should have at most {max_length} items after validation, not {actual_length}": msg(
        "Give at most {max_length}"
    ),
    "String should match pattern '{pattern}'": msg("This is not in the expected format"),
    "Input should be a valid integer, unable to parse string as an integer": msg("Enter a whole number"),
    "Input should be a valid number, unable to parse string as a number": msg("Enter a number"),
    "Input should be a finite number": msg("Enter a number"),
    "Input should be greater than {gt}": msg("Enter a number above {gt}"),
    "Input should be greater than or equal to {ge}": msg("Enter {ge} or more"),
    "Input should be less than {lt}": msg("Enter a number below {lt}"),
    "Input should be less than or equal to {le}": msg("Enter {le} or less"),
    "Input should be {expected}": msg("Choose one of the options"),
    "Input should be a valid URL, {error}": msg("Enter a whole address, such as https://example.com"),
    "The `status` assigned needs an `assignee`": msg("Choose an assignee first"),
}


def in_plain_words(message: str) -> str:
    if not isinstance(message, Message):
        return _PLAIN.get(message, message)
    if message.arguments.get("min_length") == "1":
        return _EMPTY
    arguments = {name: in_plain_words(it) if name.startswith("cause") else it for name, it in message.arguments.items()}
    return Message.of(_PLAIN.get(message.template, message.template), arguments)
