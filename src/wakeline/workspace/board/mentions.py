"""Mentions: `@[Name](user:UUID)` and `@[Name](agent:UUID)`."""

import re

from wakeline.workspace.notifications.parties import Party

MENTION = re.compile(
    r"@\[(?P<name>[^\[\]\n]{0,200})\]\((?P<type>user|agent): ?(?P<uuid>[0-9a-f-]{36})\)", re.IGNORECASE
)


def mention_of(party: Party) -> str:
    return f"@[{party.name.replace('[', '(').replace(']', ')')}]({party.type}:{party.uuid})"


def mentioned_ids(text: str) -> set[str]:
    return {match["uuid"].lower() for match in MENTION.finditer(text)}


def with_plain_mentions(text: str) -> str:
    return MENTION.sub(r"@\g<name>", text)
