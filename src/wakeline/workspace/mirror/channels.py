"""Reads and updates mirrored channels."""

from collections.abc import Collection
from typing import Any

from msgspec import Struct

from wakeline.store.dialects import among
from wakeline.store.schema.mirror import channels
from wakeline.store.statements import Prepared, select_as
from wakeline.store.transaction import Reader, Tx
from wakeline.wire.facts import Channel, ChannelKind, ReplyMode
from wakeline.workspace.bindings.routing import Binding

_MAX_TOPIC_LENGTH = 16_000
_TOPIC_IS_CUT = "\n[Cut here for length. The rest can be read only where it was written.]"


class MirroredChannel(Struct, gc=False):
    id: str
    workspace_id: str
    adapter: str
    namespace: str
    native_id: str
    kind: ChannelKind = "im_group"
    reply_mode: ReplyMode = "channel"
    name: str | None = None
    topic: str | None = None
    public: bool = False
    route: dict[str, Any] | None = None

    @property
    def opening_entry_id(self) -> str | None:
        """The native id of the first entry, if the channel is one conversation, such as an issue."""
        return self.route_text(Channel.OPENING_ENTRY_ID)

    def route_text(self, key: str) -> str | None:
        value = self.route.get(key) if self.route else None
        return value if isinstance(value, str) else None

    @property
    def is_direct(self) -> bool:
        """Whether it is a private chat with one person, in which the agent can write."""
        return self.kind == "im_dm" and not self.public and self.reply_mode != "none"

    @property
    def chatting_user_id(self) -> str | None:
        return chatting_user_of(self.adapter, self.native_id)


def chatting_user_of(adapter: str, native_id: str) -> str | None:
    """The user whose web chat a channel is, or None for any other channel."""
    return native_id.partition("/")[0] if adapter == "web" else None


_BY_ID = Prepared(select_as(MirroredChannel, channels).where(among(channels.c.id, "ids")), MirroredChannel)


def channels_by_id(reader: Reader, ids: Collection[str]) -> dict[str, MirroredChannel]:
    return {channel.id: channel for channel in reader.all(_BY_ID, ids=list(ids))} if ids else {}


def _cut_topic(topic: str) -> str:
    if len(topic) <= _MAX_TOPIC_LENGTH:
        return topic
    return topic[: _MAX_TOPIC_LENGTH - len(_TOPIC_IS_CUT)] + _TOPIC_IS_CUT


class Channels:
    """The channels of one batch. Only those that changed are written."""

    def __init__(self, tx: Tx, ids: Collection[str]) -> None:
        self._tx = tx
        self.known = channels_by_id(tx, ids)
        self._changed: dict[str, MirroredChannel] = {}

    def updated_from(self, binding: Binding, channel_id: str, reported: Channel) -> MirroredChannel:
        """Returns the channel updated with a fact's values. Fields that the fact omits keep their values."""
        known = self.known.get(channel_id) or MirroredChannel(
            channel_id,
            binding.workspace_id,
            binding.adapter,
            binding.namespace,
            reported.id,
            public=binding.capabilities is None or binding.capabilities.may_be_public,
        )
        return MirroredChannel(
            known.id,
            known.workspace_id,
            known.adapter,
            known.namespace,
            known.native_id,
            reported.kind or known.kind,
            reported.reply_mode or known.reply_mode,
            known.name if reported.name is None else reported.name[:200],
            known.topic if reported.topic is None else _cut_topic(reported.topic),
            known.public if reported.public is None else reported.public,
            known.route if reported.route is None else reported.route,
        )

    def keep(self, channel: MirroredChannel) -> None:
        if self.known.get(channel.id) != channel:
            self.known[channel.id] = self._changed[channel.id] = channel

    def save(self) -> None:
        self._tx.upsert(channels, list(self._changed.values()))
        self._changed.clear()
