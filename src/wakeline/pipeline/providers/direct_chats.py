"""Chooses the chat in which a person gets direct messages, and asks the provider for one if none is known."""

import asyncio
from typing import Any

from wakeline.errors import Conflict
from wakeline.i18n import msg
from wakeline.pipeline.providers.adapter_registry import AdapterRegistry
from wakeline.store.transaction import Reader, Tx
from wakeline.wire.facts import Channel
from wakeline.workspace.bindings.linked_accounts import (
    LinkedAccountView,
    change_link,
    get_link,
    keep_direct_chat,
    record_link,
    show_link,
)
from wakeline.workspace.bindings.routing import Binding, Routing, routing_of
from wakeline.workspace.identity.callers import Caller
from wakeline.workspace.identity.people import DirectChat
from wakeline.workspace.mirror.channels import Channels

_TIMEOUT_S = 10
_NO_CHAT = msg("No direct chat with this account is known. If its provider has them, write to the agent there first")


async def choose_chat(registry: AdapterRegistry, caller: Caller, link_id: str, notify: bool) -> LinkedAccountView:
    """Turning one account on turns the person's others off."""
    opened = None
    if notify and (missing := await registry.store.read(_missing_chat, caller, link_id)):
        binding, sender_id = missing
        opened = binding.id, await _open_chat(registry, binding, sender_id)
    return await registry.store.write(caller.workspace_id, _choose, caller, link_id, notify, opened)


def _missing_chat(reader: Reader, caller: Caller, link_id: str) -> tuple[Binding, str] | None:
    link, routing = _confirmed_link(reader, caller, link_id), Routing(reader, caller.workspace_id)
    if routing.direct_chat(link):
        return None
    able = [it for it in routing.by_id.values() if it.can_write_to(link)]
    if not able:
        raise Conflict(_NO_CHAT)
    return next((it for it in able if it.id == link.binding_id), able[0]), link.native_id


async def _open_chat(registry: AdapterRegistry, binding: Binding, sender_id: str) -> Channel:
    running = await registry.find(binding.config_id)
    if running is None or running.load_error:
        raise Conflict(_NO_CHAT)
    try:
        async with asyncio.timeout(_TIMEOUT_S):
            channel = await running.adapter.direct_channel(sender_id, {})
    except Exception as error:
        cause = running.describe(error)
        raise Conflict(
            msg("The provider opened no chat ({cause}). Write to the agent there first", cause=cause)
        ) from None
    if channel is None:
        raise Conflict(_NO_CHAT)
    return channel


def _choose(
    tx: Tx, caller: Caller, link_id: str, notify: bool, opened: tuple[str, Channel] | None
) -> LinkedAccountView:
    link = _confirmed_link(tx, caller, link_id)
    if opened and (binding := routing_of(tx).by_id.get(opened[0])):
        channel_id = binding.channel_id(opened[1].id)
        channels = Channels(tx, [channel_id])
        channel = channels.updated_from(binding, channel_id, opened[1])
        channel.kind = "im_dm"
        channels.keep(channel)
        channels.save()
        keep_direct_chat(tx, link.id, DirectChat(binding.id, channel_id))
    for other in routing_of(tx).people[link.user_id].links if notify else ():
        if other.notify:
            change_link(tx, other.id, notify=False)
    change_link(tx, link.id, notify=notify)
    if notify != link.notify:
        record_link(tx, "user.chat_chosen", link, notify=notify)
    return show_link(get_link(tx, caller, link.id))


def _confirmed_link(reader: Reader, caller: Caller, link_id: str) -> Any:
    link = get_link(reader, caller, link_id)
    if link.confirm_by:
        raise Conflict(msg("Confirm the link first"))
    return link
