"""Signs and verifies Matrix's JSON objects."""

import base64
import json
from collections.abc import Callable

from cryptography.exceptions import InvalidSignature
from cryptography.hazmat.primitives.asymmetric.ed25519 import Ed25519PublicKey

from wakeline.adapters.matrix.payloads import Json, text_at


def to_base64(data: bytes) -> str:
    return base64.b64encode(data).decode().rstrip("=")


def from_base64(text: str) -> bytes:
    """Takes both alphabets, with or without padding."""
    return base64.urlsafe_b64decode(text + "==")


def signed(value: Json, user_id: str, key_id: str, sign: Callable[[bytes], str]) -> Json:
    return value | {"signatures": {user_id: {f"ed25519:{key_id}": sign(_canonical(value))}}}


def is_signed(value: Json, user_id: str, key_id: str, public_key: str) -> bool:
    try:
        signature = from_base64(text_at(value, "signatures", user_id, f"ed25519:{key_id}"))
        Ed25519PublicKey.from_public_bytes(from_base64(public_key)).verify(signature, _canonical(value))
    except (InvalidSignature, ValueError):
        return False
    return True


def _canonical(value: Json) -> bytes:
    covered = {name: item for name, item in value.items() if name not in ("signatures", "unsigned")}
    return json.dumps(covered, ensure_ascii=False, separators=(",", ":"), sort_keys=True).encode()
