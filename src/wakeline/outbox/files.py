"""Files that Wakeline itself holds: those that an agent sends, and uploads in the web chat."""

import mimetypes

from sqlalchemy import ColumnElement, insert, select

from wakeline.adapters.api import File
from wakeline.mirror.changes import STORED_FILE
from wakeline.store.schema.outbox import files
from wakeline.store.transaction import Reader, Tx
from wakeline.wire.facts import Attachment


def store_file(tx: Tx, channel_id: str, name: str, content: bytes) -> Attachment:
    """The file can be read only as part of that channel."""
    file_id = tx.new_id()
    plain_name = " ".join(name.replace("\\", "/").rpartition("/")[2].split())[-200:] or "file"
    content_type = mimetypes.guess_type(plain_name)[0] or "application/octet-stream"
    facts = {"name": plain_name, "content_type": content_type, "size": len(content), "created_at": tx.now}
    tx.run(
        insert(files).values(id=file_id, workspace_id=tx.workspace_id, channel_id=channel_id, content=content, **facts)
    )
    return Attachment(name=plain_name, ref=STORED_FILE + file_id, content_type=content_type, size=len(content))


def read_file(reader: Reader, channel_id: str, file_id: str) -> File | None:
    return _read(reader, file_id, files.c.channel_id == channel_id)


def read_workspace_file(reader: Reader, workspace_id: str, file_id: str) -> File | None:
    return _read(reader, file_id, files.c.workspace_id == workspace_id)


def _read(reader: Reader, file_id: str, within: ColumnElement[bool]) -> File | None:
    found = reader.one(select(files).where(files.c.id == file_id, within))
    return File(found.name, found.content_type, found.content, found.id) if found else None
