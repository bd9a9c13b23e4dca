"""Verifies, decrypts and ingests Lark's events and card callbacks that arrive by webhook."""

from base64 import b64decode
from hashlib import sha256
from typing import Any

from wakeline.adapters.api import BadRequest, DoorRequest, DoorResponse, Handler, Unauthorized, parse_json, same_secret
from wakeline.adapters.lark.adapter import LarkAdapter

# One message for every failure, so that a caller learns nothing from how a ciphertext was refused.
_REFUSAL = "The request's signature, encryption or verification token is wrong"
_BLOCK_BYTES = 16


class LarkHandler(Handler[LarkAdapter]):
    adapter_id = "lark"
    kinds = frozenset({"events"})

    async def handle(self, adapter: LarkAdapter, request: DoorRequest) -> DoorResponse:
        config = adapter.config
        if config.encrypt_key:
            payload = _verify_and_decrypt(request, config.encrypt_key.get_secret_value())
        elif config.verification_token:
            payload = request.json()
        else:
            raise Unauthorized("This door is closed: neither encrypt_key nor verification_token is configured")
        token = config.verification_token
        if token and not same_secret(_token_of(payload), token.get_secret_value()):
            raise Unauthorized(_REFUSAL)

        if (challenge := _challenge_of(payload)) is not None:
            return DoorResponse.of_json({"challenge": challenge})
        # A schema 1.0 event has a `uuid` and no header. Wakeline reads no event of that schema.
        if not (isinstance(payload, dict) and "uuid" in payload):
            await adapter.inbound.ingest(payload)
        return DoorResponse.of_json({})


def _token_of(payload: Any) -> str:
    match payload:
        case {"header": {"token": str(token)}} | {"token": str(token)}:
            return token
    return ""


def _challenge_of(payload: Any) -> str | None:
    match payload:
        case {"type": "url_verification", "challenge": str(challenge)}:
            return challenge
    return None


def _verify_and_decrypt(request: DoorRequest, key: str) -> Any:
    """The timestamp's age is not checked: Lark redelivers for hours, and a replayed event is deduplicated."""
    headers = request.headers
    prefix = headers.get("x-lark-request-timestamp", "") + headers.get("x-lark-request-nonce", "") + key
    signature = sha256(prefix.encode(errors="replace") + request.body).hexdigest()
    signed = same_secret(headers.get("x-lark-signature", ""), signature)
    try:
        payload = parse_json(_decrypt(request.json()["encrypt"], key))
    except (BadRequest, ValueError, TypeError, KeyError):
        if signed:
            raise BadRequest("The body is not an encrypted Lark event") from None
        raise Unauthorized(_REFUSAL) from None
    # Lark signs everything but the handshake.
    if not signed and _challenge_of(payload) is None:
        raise Unauthorized(_REFUSAL)
    return payload


def _decrypt(encrypted: str, key: str) -> bytes:
    from cryptography.hazmat.primitives import padding
    from cryptography.hazmat.primitives.ciphers import Cipher, algorithms, modes

    sealed = b64decode(encrypted)
    decryptor = Cipher(algorithms.AES(sha256(key.encode()).digest()), modes.CBC(sealed[:_BLOCK_BYTES])).decryptor()
    unpadder = padding.PKCS7(8 * _BLOCK_BYTES).unpadder()
    return unpadder.update(decryptor.update(sealed[_BLOCK_BYTES:]) + decryptor.finalize()) + unpadder.finalize()
