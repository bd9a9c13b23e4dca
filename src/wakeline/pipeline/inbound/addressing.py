"""Decides which agent an entry addresses, and which session it belongs to."""

import re
from collections.abc import Mapping, Sequence
from functools import lru_cache

from wakeline.wire.facts import CHAT_KINDS, Entry
from wakeline.workspace.bindings.routing import Binding
from wakeline.workspace.identity.names import fold
from wakeline.workspace.mirror.channels import MirroredChannel
from wakeline.workspace.mirror.records import Thread
from wakeline.workspace.sessions.records import Place

_ALWAYS_ADDRESSED = frozenset({"im_dm", "webhook_endpoint", "alert_stream"})
# The search for agent names holds the workspace lock, so it is bounded. No chat provider allows a longer message.
_SEARCHED_LENGTH = 65_536
_MENTION = re.compile(r"@\S+\s+@?")


def addresses_account(channel: MirroredChannel, entry: Entry, answers_agent: bool, in_its_thread: bool) -> bool:
    if entry.addressed or answers_agent or channel.kind in _ALWAYS_ADDRESSED:
        return True
    return in_its_thread and channel.kind in CHAT_KINDS and not entry.mentions_others


def choose_binding(candidates: Sequence[Binding], entry: Entry, last_written: Mapping[str, str]) -> Binding:
    """Picks the agent named first, else the one that last wrote in the thread, else the oldest binding."""
    if len(candidates) == 1:
        return candidates[0]
    text, names = fold(entry.text[:_SEARCHED_LENGTH]), [_name_pattern(it.agent_uid, it.agent_name) for it in candidates]
    # A shared account often has its first agent's name. In "@ann bob, look", "@ann" is the account and Bob is meant.
    mention = _MENTION.match(text) if entry.addressed else None
    start = mention.end() if mention and any(name.match(text, mention.end()) for name in names) else 0
    named = [
        (found.start(), -len(found.group()), index)
        for index, name in enumerate(names)
        if (found := name.search(text, start))
    ]
    if named:
        return candidates[min(named)[2]]
    return max(candidates, key=lambda binding: last_written.get(binding.id, ""))


def reply_thread(channel: MirroredChannel, entry_id: str, thread_id: str | None) -> str | None:
    starts_a_thread = channel.kind == "im_group" and channel.reply_mode == "entry"
    return thread_id or (entry_id if starts_a_thread else None)


def place_of(binding: Binding, channel_id: str, thread_id: str | None, written: Thread | None = None) -> Place:
    scoped = thread_id if binding.rules.session_scope == "thread" else None
    place = Place.conversation(binding.agent_id, binding.id, channel_id, scoped)
    # An answer in a `deliver_to` thread goes to the session that started the thread.
    if written and written.redirected:
        place.id = written.session_id
    return place


@lru_cache(maxsize=1024)
def _name_pattern(uid: str, name: str) -> re.Pattern[str]:
    spellings = "|".join(map(re.escape, sorted({uid, fold(name)}, key=len, reverse=True)))
    # Word boundaries are ASCII only, because some scripts put no space after a name.
    return re.compile(rf"(?<![\w-])(?:{spellings})(?![\w-])", re.ASCII)
