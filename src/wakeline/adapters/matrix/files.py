"""Encrypts and decrypts the files of encrypted rooms. The message that carries a file holds its key."""

import base64
import hashlib
import secrets
from collections.abc import AsyncIterator

from cryptography.hazmat.primitives.ciphers import Cipher, algorithms, modes

from wakeline.adapters.api import Permanent
from wakeline.adapters.matrix.payloads import Json, text_at
from wakeline.adapters.matrix.signing import from_base64, to_base64


def encrypt_file(content: bytes) -> tuple[bytes, Json]:
    """The ciphertext, and the message's `file` without its `url`."""
    key, counter = secrets.token_bytes(32), secrets.token_bytes(8) + bytes(8)
    ciphertext = Cipher(algorithms.AES(key), modes.CTR(counter)).encryptor().update(content)
    web_key = {"kty": "oct", "alg": "A256CTR", "ext": True, "key_ops": ["encrypt", "decrypt"]}
    web_key["k"] = base64.urlsafe_b64encode(key).decode().rstrip("=")
    hashes = {"sha256": to_base64(hashlib.sha256(ciphertext).digest())}
    return ciphertext, {"v": "v2", "key": web_key, "iv": to_base64(counter), "hashes": hashes}


async def decrypt_file(chunks: AsyncIterator[bytes], file: Json) -> AsyncIterator[bytes]:
    """Raises after the last chunk if the file was changed. The gateway passes on only a download that ended well."""
    try:
        key, counter = from_base64(text_at(file, "key", "k")), from_base64(text_at(file, "iv"))
        decryptor = Cipher(algorithms.AES(key), modes.CTR(counter)).decryptor()
    except ValueError:
        raise Permanent("The file's key is damaged") from None
    digest = hashlib.sha256()
    async for chunk in chunks:
        digest.update(chunk)
        yield decryptor.update(chunk)
    if to_base64(digest.digest()) != text_at(file, "hashes", "sha256").rstrip("="):
        raise Permanent("The file is not the one that was sent")
