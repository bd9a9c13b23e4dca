"""Downloads files from providers, and keeps a copy of those that a provider serves only for a short time."""

import asyncio
import io
from typing import IO

import msgspec

from wakeline.errors import TooLarge
from wakeline.i18n import msg
from wakeline.pipeline.outbox.files import store_file
from wakeline.pipeline.providers.running_adapter import RunningAdapter
from wakeline.store.schema.mirror import entries
from wakeline.store.store import Store
from wakeline.store.transaction import Tx
from wakeline.wire.facts import Attachment
from wakeline.workspace.mirror.changes import KEPT_COPY
from wakeline.workspace.mirror.records import entries_by_address

DOWNLOAD_TIMEOUT_S = 300


async def download(running: RunningAdapter, attachment: Attachment, into: IO[bytes], limit: int) -> None:
    too_large = TooLarge(msg("The file is larger than {limit} bytes (WAKELINE_MAX_ATTACHMENT_BYTES)", limit=limit))
    if (attachment.size or 0) > limit:
        raise too_large
    async with asyncio.timeout(DOWNLOAD_TIMEOUT_S):
        chunks = running.adapter.download(attachment)
        try:
            async for chunk in chunks:
                if into.tell() + len(chunk) > limit:
                    raise too_large
                into.write(chunk)
        finally:
            if close := getattr(chunks, "aclose", None):
                await close()


async def keep_copy(store: Store, running: RunningAdapter, address: str, ref: str) -> None:
    entry = (await store.read(entries_by_address, [address])).get(address)
    file = next((it for it in entry.attachments or () if it["ref"] == ref), None) if entry else None
    if file and KEPT_COPY not in file:
        content = io.BytesIO()
        await download(running, msgspec.convert(file, Attachment), content, store.settings.max_attachment_bytes)
        await store.write(running.workspace_id, _store_copy, address, ref, content.getvalue())


def _store_copy(tx: Tx, address: str, ref: str, content: bytes) -> None:
    """Stores nothing if the message was removed during the download."""
    for entry in entries_by_address(tx, [address]).values():
        for file in entry.attachments or ():
            if file["ref"] == ref and KEPT_COPY not in file:
                file[KEPT_COPY] = store_file(tx, entry.channel_id, file["name"], content).ref
                tx.update(entries, [{"id": entry.id, "attachments": entry.attachments}])
