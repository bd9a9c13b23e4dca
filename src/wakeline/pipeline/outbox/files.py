"""Stores and reads the files that agents send and that people upload in the web chat."""

import io
import mimetypes
from typing import IO, Any

from sqlalchemy import ColumnElement, Integer, LargeBinary, bindparam, func, insert, select

from wakeline.adapters.api import File
from wakeline.store.schema.outbox import files
from wakeline.store.transaction import Reader, Tx
from wakeline.wire.facts import Attachment
from wakeline.workspace.mirror.changes import STORED_FILE

# Files are read in slices, because PostgreSQL sends bytes as hex and a connection never shrinks its buffer.
_SLICES, _SHORTEST_SLICE = 8, 1 << 20
_SLICE = select(
    func.substr(files.c.content, bindparam("start", type_=Integer), bindparam("most", type_=Integer), type_=LargeBinary)
).where(files.c.id == bindparam("id"))


def store_file(tx: Tx, channel_id: str, name: str, content: bytes) -> Attachment:
    """Stores a file as an attachment that belongs to the channel."""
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


def copy_file(reader: Reader, channel_id: str, file_id: str, target: IO[bytes]) -> bool:
    """Writes the content to `target` without holding all of it in memory. False if there is no such file."""
    return _copy(reader, file_id, files.c.channel_id == channel_id, target) is not None


def _read(reader: Reader, file_id: str, within: ColumnElement[bool]) -> File | None:
    content = io.BytesIO()
    found = _copy(reader, file_id, within, content)
    return None if found is None else File(found.name, found.content_type, content.getvalue(), file_id)


def _copy(reader: Reader, file_id: str, within: ColumnElement[bool], target: IO[bytes]) -> Any:
    """Returns the file's name, type and size, or None."""
    found = reader.one(select(*files.c["name", "content_type", "size"]).where(files.c.id == file_id, within))
    if found is not None:
        most = max(found.size // _SLICES + 1, _SHORTEST_SLICE)
        for start in range(0, found.size, most):
            target.write(reader.scalar(_SLICE, id=file_id, start=start + 1, most=most))
    return found
