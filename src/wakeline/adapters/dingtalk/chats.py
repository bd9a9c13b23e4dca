"""Channel ids. DingTalk's API sends to a group by its conversation id, but to a person by their user id."""

from wakeline.adapters.api import Channel

_DIRECT = "user:"

SESSION_ENTRY = "session_entry"
"""The key of `route` in the chat of someone without a user id: the entry whose reply address still may work."""
SESSION_SECRET = "session"


def direct_chat(user_id: str) -> Channel:
    return Channel(id=_DIRECT + user_id, kind="im_dm", reply_mode="channel")


def user_of(channel_id: str) -> str | None:
    """The other person in a direct chat, or None for a group."""
    return channel_id.removeprefix(_DIRECT) if channel_id.startswith(_DIRECT) else None
