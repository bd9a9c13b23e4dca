"""Replies as models write them, with the fragments that a reader must see unchanged."""

import random
from collections.abc import Iterator

FRAGMENTS = (
    *("__init__.py", "app/__main__.py", "__name__", "_private_.py", "snake_case_name", "a__b__c"),
    *("2*3*4", "x**2", "(a+b)*(c+d)", "src/**/*.py", "tests/*.js", "f(*args)", "count(*)"),
    *("List<T>", "<div>", "</b>", "<!-- note -->", "a<b", "1 > 0", "&nbsp;", "R&D"),
    *(r"C:\Users\me\.ssh", r"\\server\share", r"D:\_work\#1", r"\d+\.\d+", "C:\\temp\\"),
    *("~/a", "~/b", "5~6", "#include", "$x$", "$5", "a||b", "a || b", "handlers[0](event)", "[1]"),
    *("https://example.com/pkg/__init__.py", "名前", "😀"),
)
_LAYOUTS = ("{}", "{}", "- {}", "1. {}", "> {}", "## {}", "**Note** {}", "{} *now*", "{}\nand more", "```\n{}\n```")


def untidy_replies(count: int, seed: int = 0) -> Iterator[tuple[str, list[str]]]:
    """Yields each reply with its fragments, in order."""
    chance = random.Random(seed)
    for _ in range(count):
        lines = [chance.choices(FRAGMENTS, k=chance.randint(1, 5)) for _ in range(chance.randint(1, 4))]
        reply = "\n\n".join(chance.choice(_LAYOUTS).format(" and ".join(line)) for line in lines)
        yield reply, [fragment for line in lines for fragment in line]


def first_lost(fragments: list[str], shown: str) -> str | None:
    """The first fragment that `shown` lacks at its place."""
    rest = shown.replace("\u200b", "")
    for fragment in fragments:
        _, found, rest = rest.partition(fragment)
        if not found:
            return fragment
    return None
