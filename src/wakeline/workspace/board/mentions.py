"""Mentions: `@[Name](user:UUID)` and `@[Name](agent:UUID)`, or a typed `@name`."""

import re
from collections.abc import Iterator
from itertools import islice

from wakeline.common.markdown import events, is_parsable
from wakeline.store.transaction import Reader
from wakeline.workspace.identity.agents import agents_of
from wakeline.workspace.identity.names import normalised
from wakeline.workspace.notifications.parties import Party, everyone

MENTION = re.compile(
    r"@\[(?P<name>[^\[\]\n]{0,200})\]\((?P<type>user|agent): ?(?P<uuid>[0-9a-f-]{36})\)", re.IGNORECASE
)
# An `@` inside an address, a URL or a word starts no mention.
_AT = re.compile(r"(?<![A-Za-z0-9_@/.+=-])[@＠](?=[^\s@＠])")
# Chinese, Japanese and Korean join a name to the next word, so their letters do not lengthen it.
_SAME_WORD = re.compile(r"[-./]?[^\W\u3040-\u30ff\u3400-\u9fff\uac00-\ud7af]")
_MOST_TYPED = 200


class Names:
    """What can be typed after `@`: a whole name, an agent's uid, or a first name that only one person has."""

    def __init__(self, reader: Reader, workspace_id: str) -> None:
        self._owners: dict[str, set[Party]] = {}
        parties = {party.uuid: party for party in everyone(reader, workspace_id)}
        first_names: dict[str, set[Party]] = {}
        for party in parties.values():
            self._owners.setdefault(_folded(party.name), set()).add(party)
            if party.type == "user":
                first_names.setdefault(_folded(party.name).partition(" ")[0], set()).add(party)
        for agent in reader.all(agents_of(workspace_id)):
            self._owners.setdefault(agent.uid, set()).add(parties[agent.id])
        self._owners = {name: owners for name, owners in first_names.items() if len(owners) == 1} | self._owners
        lengths = {*map(len, self._owners), *(len(party.name) for party in parties.values())}
        self._lengths = sorted(lengths, reverse=True)

    def spans(self, text: str) -> Iterator[tuple[int, int]]:
        """Where plain text has a mention, with its `@`. The longest name wins."""
        for at in islice(_AT.finditer(text), _MOST_TYPED):
            for end in (at.end() + length for length in self._lengths):
                is_name = end <= len(text) and _folded(text[at.end() : end]) in self._owners
                if is_name and not _SAME_WORD.match(text, end):
                    yield at.start(), end
                    break

    def mentioned(self, text: str) -> set[Party]:
        return {party for start, end in self.spans(text) for party in self._owners[_folded(text[start + 1 : end])]}


def mention_of(party: Party) -> str:
    return f"@[{party.name.replace('[', '(').replace(']', ')')}]({party.type}:{party.uuid})"


def newly_mentioned(reader: Reader, workspace_id: str, author: Party, text: str, earlier: str = "") -> set[str | None]:
    """The ids that `text` mentions and `earlier` did not."""
    if text == earlier:
        return set()
    names = Names(reader, workspace_id) if _AT.search(MENTION.sub("", text)) else None

    def mentioned(markdown: str) -> set[str | None]:
        typed = names.mentioned(_prose(markdown)) if names else set()
        # An agent that only repeats a name must not wake another agent.
        typed_ids = {party.uuid for party in typed if "user" in (author.type, party.type)}
        return typed_ids | {match["uuid"].lower() for match in MENTION.finditer(markdown)}

    return mentioned(text) - mentioned(earlier)


def with_plain_mentions(text: str) -> str:
    return MENTION.sub(r"@\g<name>", text)


def _folded(name: str) -> str:
    return normalised(name).casefold()


def _prose(markdown: str) -> str:
    """The text outside code."""
    if not (re.search(r"`|~~~|    |\t", markdown) and is_parsable(markdown)):
        return markdown
    parts, in_code = [], False
    for name, value in events(markdown):
        in_code = name == "CodeBlock" or (in_code and name != "End")
        parts.append(value if name == "Text" and not in_code else "\n")
    return "".join(parts)
