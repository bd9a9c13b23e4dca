"""Files in both directions. WeCom serves one encrypted and for five minutes, and takes one in chunks on the socket."""

import base64
import hashlib
import json
from collections.abc import AsyncIterator
from typing import Any

from cryptography.hazmat.primitives import padding
from cryptography.hazmat.primitives.ciphers import Cipher, algorithms, modes

from wakeline.adapters.api import Attachment, Context, EntryRef, File, Permanent, Retryable, fetch_file, safe_to_repeat
from wakeline.adapters.wecom.client import Client
from wakeline.adapters.wecom.payloads import Media

FILE_SIZES = range(5, (20 << 20) + 1)
_MAX_IMAGE_BYTES = 2 << 20
_IMAGE_TYPES = frozenset({"image/png", "image/jpeg", "image/gif"})
_CHUNK_BYTES = 512 << 10
_MAX_NAME_BYTES = 256
_DOMAINS = ("myqcloud.com", "qq.com", "qpic.cn")
_SECRET = "files"
_PADDING_BITS = 256


class IncomingFiles:
    """One message's files. Their addresses and keys are secrets, so an attachment's `ref` only says where they are."""

    def __init__(self, entry: EntryRef) -> None:
        self._entry = entry
        self._sources: list[tuple[str, str]] = []

    def attach(self, name: str, media: Media) -> Attachment:
        self._sources.append((media.url, media.aeskey))
        number = len(self._sources)
        return Attachment(name=name if number == 1 else f"{name}-{number}", ref=json.dumps([*self._entry, number - 1]))

    async def save(self, context: Context) -> None:
        if self._sources:
            await context.save_secret(_SECRET, self._sources, of=self._entry)


async def download(context: Context, ref: str, socket_url: str) -> AsyncIterator[bytes]:
    channel_id, entry_id, index = json.loads(ref)
    sources = await context.load_secret(_SECRET, of=EntryRef(channel_id, entry_id)) or []
    if index >= len(sources):
        raise Permanent("The file's address is no longer stored")
    url, encoded_key = sources[index]
    chunks = fetch_file(context.http, url, domains=_DOMAINS, api_url=socket_url.replace("ws", "http", 1))
    try:
        key = base64.b64decode(encoded_key + "==")
        decryptor = Cipher(algorithms.AES256(key), modes.CBC(key[:16])).decryptor()
        unpadder = padding.PKCS7(_PADDING_BITS).unpadder()
        async for chunk in chunks:
            yield unpadder.update(decryptor.update(chunk))
        yield unpadder.update(decryptor.finalize()) + unpadder.finalize()
    except ValueError:
        raise Permanent("The file cannot be decrypted with the key that WeCom gave") from None


async def upload(client: Client, file: File) -> dict[str, Any]:
    """Returns the message that shows the file."""
    content = file.content
    kind = "image" if file.content_type in _IMAGE_TYPES and len(content) <= _MAX_IMAGE_BYTES else "file"
    starts = range(0, len(content), _CHUNK_BYTES)
    about = {
        "type": kind,
        # The end of a long name is kept, since it has the type.
        "filename": file.name.encode(errors="replace")[-_MAX_NAME_BYTES:].decode(errors="ignore"),
        "total_size": len(content),
        "total_chunks": len(starts),
        "md5": hashlib.md5(content, usedforsecurity=False).hexdigest(),
    }
    with safe_to_repeat():
        session = _only("upload_id", await client.request("aibot_upload_media_init", about))
        for index, start in enumerate(starts):
            data = base64.b64encode(content[start : start + _CHUNK_BYTES]).decode()
            await client.request("aibot_upload_media_chunk", {**session, "chunk_index": index, "base64_data": data})
        return {"msgtype": kind, kind: _only("media_id", await client.request("aibot_upload_media_finish", session))}


def _only(name: str, answer: Any) -> dict[str, Any]:
    if not (isinstance(answer, dict) and answer.get(name)):
        raise Retryable(f"WeCom's answer has no {name}")
    return {name: answer[name]}
