"""Fetches the files attached to mirrored entries, for the `read_attachment` tool and the console."""

from collections.abc import Iterator
from contextlib import ExitStack
from dataclasses import dataclass
from tempfile import SpooledTemporaryFile
from typing import IO

import msgspec
from pydantic import Field

from wakeline.adapters.api import Permanent
from wakeline.common.settings import MIB
from wakeline.errors import Conflict, NotFound, Refusal, Unavailable
from wakeline.i18n import msg
from wakeline.pipeline.outbox.files import copy_file
from wakeline.pipeline.providers.adapter_registry import AdapterRegistry
from wakeline.pipeline.providers.downloads import download
from wakeline.pipeline.providers.running_adapter import RunningAdapter
from wakeline.pipeline.tools.cards import may_see_channel
from wakeline.pipeline.tools.conversation import may_read
from wakeline.pipeline.tools.declaration import ToolContext, turn_tool
from wakeline.pipeline.tools.turn_token import read_turn
from wakeline.store.transaction import Reader
from wakeline.wire.facts import Attachment
from wakeline.wire.turn import Body, Command
from wakeline.workspace.bindings.routing import Routing
from wakeline.workspace.identity.callers import Caller
from wakeline.workspace.mirror.changes import KEPT_COPY, STORED_FILE
from wakeline.workspace.mirror.records import MirroredEntry, binding_entries_of, entries_by_id, sent_among

_CHUNK = MIB // 4


@dataclass(frozen=True)
class OpenedFile:
    """A tool that returns this gives bytes over REST, the CLI and Python, and text or base64 over MCP."""

    name: str
    content_type: str
    """The type that the sender claims, which is not checked."""
    size: int
    content: IO[bytes]

    def chunks(self) -> Iterator[bytes]:
        """Closes the file after the last chunk."""
        with self.content:
            while chunk := self.content.read(_CHUNK):
                yield chunk


@dataclass(frozen=True)
class _Source:
    attachment: Attachment
    channel_id: str
    config_id: str
    stored: bool


class AttachmentAddress(Body):
    entry_uuid: str = Field(description="The message's `uuid`, from your prompt or `read_conversation`")
    index: int = Field(0, description="Which of its `attachments`, counted from 0")


@turn_tool(
    "GET /attachments/{entry_uuid}/{index}", effect="reads", command=Command("attachment", positional=("index",))
)
async def read_attachment(context: ToolContext, caller: Caller, address: AttachmentAddress) -> OpenedFile:
    """Reads a file that is attached to a message of this conversation."""
    return await open_attachment(context.adapters, caller, address.entry_uuid.strip(), address.index)


async def open_attachment(adapters: AdapterRegistry, caller: Caller, entry_id: str, index: int) -> OpenedFile:
    """A turn may open the files of its conversation, a member those of their web chats, and an admin any.

    A provider's file is downloaded whole first, so that a broken or oversized download is refused, not truncated.
    """
    store = adapters.store
    source = await store.read(
        _find, (await adapters.of_workspace(caller.workspace_id)).routing, caller, entry_id, index
    )
    attachment = source.attachment
    with ExitStack() as on_failure:
        spool = on_failure.enter_context(SpooledTemporaryFile(MIB))
        if source.stored:
            if not await store.read(copy_file, source.channel_id, attachment.ref.removeprefix(STORED_FILE), spool):
                raise NotFound("The file is no longer stored")
        elif (running := await adapters.find(source.config_id)) is not None:
            await _download(running, attachment, spool, store.settings.max_attachment_bytes)
        else:
            raise NotFound("The binding that received the file has been deleted")
        on_failure.pop_all()
    size = spool.tell()
    spool.seek(0)
    return OpenedFile(attachment.name, attachment.content_type or "application/octet-stream", size, spool)


def _find(reader: Reader, routing: Routing, caller: Caller, entry_id: str, index: int) -> _Source:
    entry = entries_by_id(reader, [entry_id]).get(entry_id)
    if entry is None or not _may_open(reader, routing, caller, entry):
        raise NotFound("Message not found; use the `uuid` of an entry in this conversation")
    attachments = entry.attachments or []
    if not 0 <= index < len(attachments):
        raise NotFound(msg("The message has {n} files, counted from 0", n=len(attachments)))
    seen = [it for it in binding_entries_of(reader, [entry.id]).values() if it.state != "held"]
    seen_by = [routing.by_id[it.binding_id] for it in seen if it.binding_id in routing.by_id]
    binding = next((it for it in seen_by if caller.turn is None or it.agent_id == caller.id), None)
    if binding is None:
        raise Conflict("The file is not fetched while its sender awaits approval, or once its binding is deleted")
    attachment = msgspec.convert(attachments[index], Attachment)
    if copy := attachments[index].get(KEPT_COPY):
        return _Source(msgspec.structs.replace(attachment, ref=copy), entry.channel_id, binding.config_id, True)
    # Only a `ref` that Wakeline wrote can name a stored file. Any other comes from outside and goes to the adapter.
    ours = binding.adapter == "web" or entry.id in sent_among(reader, [entry.id])
    stored = ours and attachment.ref.startswith(STORED_FILE)
    return _Source(attachment, entry.channel_id, binding.config_id, stored)


def _may_open(reader: Reader, routing: Routing, caller: Caller, entry: MirroredEntry) -> bool:
    if caller.turn is None:
        return may_see_channel(reader, caller, entry.channel_id)
    return may_read(reader, routing, *read_turn(reader, caller), entry)


async def _download(running: RunningAdapter, attachment: Attachment, spool: IO[bytes], limit: int) -> None:
    try:
        await download(running, attachment, spool, limit)
    except Refusal:
        raise
    except Permanent as error:
        raise Conflict(msg("The file cannot be fetched: {cause}", cause=running.describe(error))) from None
    except Exception as error:
        raise Unavailable(
            msg("The provider did not deliver the file: {cause}", cause=running.describe(error))
        ) from None
