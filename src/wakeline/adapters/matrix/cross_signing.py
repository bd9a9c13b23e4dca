"""Signs the agent's device with the account's own identity, as some apps share keys only with such devices."""

import secrets

from cryptography.hazmat.primitives.asymmetric.ed25519 import Ed25519PrivateKey

from wakeline.adapters.api import Context
from wakeline.adapters.matrix.client import Client, path
from wakeline.adapters.matrix.payloads import Json, Keys, object_at
from wakeline.adapters.matrix.signing import from_base64, signed, to_base64

_USES = ("master", "self_signing", "user_signing")


class _Key:
    def __init__(self, user_id: str, use: str, seed: str) -> None:
        self._user_id = user_id
        self._private = Ed25519PrivateKey.from_private_bytes(from_base64(seed))
        self.public = to_base64(self._private.public_key().public_bytes_raw())
        self.description = {"user_id": user_id, "usage": [use], "keys": {f"ed25519:{self.public}": self.public}}

    def sign(self, value: Json) -> Json:
        return signed(value, self._user_id, self.public, lambda message: to_base64(self._private.sign(message)))


async def is_foreign(context: Context, user_id: str, published: Keys) -> bool:
    """Whether another app has made the account's identity. It is never replaced."""
    theirs = object_at(published.master_keys, user_id, "keys").values()
    seeds = await context.load_secret(f"cross-signing {user_id}")
    return bool(theirs) and not (seeds and _Key(user_id, "master", seeds["master"]).public in theirs)


async def cross_sign(client: Client, context: Context, device_keys: Json, published: Keys) -> None:
    user_id, device_id = device_keys["user_id"], device_keys["device_id"]
    if await is_foreign(context, user_id, published):
        return
    if not (seeds := await context.load_secret(f"cross-signing {user_id}")):
        seeds = {use: to_base64(secrets.token_bytes(32)) for use in _USES}
        await context.save_secret(f"cross-signing {user_id}", seeds)
    master, for_devices, for_users = (_Key(user_id, use, seeds[use]) for use in _USES)
    if user_id not in published.master_keys:
        identity = {
            "master_key": master.description,
            "self_signing_key": master.sign(for_devices.description),
            "user_signing_key": master.sign(for_users.description),
        }
        await client.prepare("POST", path("keys", "device_signing", "upload"), object, json=identity)
    signatures = object_at(published.device_keys, user_id, device_id, "signatures", user_id)
    if f"ed25519:{for_devices.public}" not in signatures:
        body = {user_id: {device_id: for_devices.sign(device_keys)}}
        await client.prepare("POST", path("keys", "signatures", "upload"), object, json=body)
