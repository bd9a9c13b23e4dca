"""A sign-in that is under way. It is kept sealed in the browser's cookie, so any instance can finish it."""

import hmac
import secrets

import msgspec

from wakeline.common.clock import MINUTE
from wakeline.errors import Conflict, Forbidden
from wakeline.i18n import msg
from wakeline.workspace.identity.vault import Vault

START_PATH = "/sign-in/sso/start"
CALLBACK_PATH = "/sign-in/sso/callback"
LIFETIME = 15 * MINUTE


def callback_url(public_url: str) -> str:
    return public_url + CALLBACK_PATH


def _random() -> str:
    return secrets.token_urlsafe(32)


class Attempt(msgspec.Struct, frozen=True):
    started_at: int
    wanted: str = ""
    """The page to open afterwards."""
    state: str = msgspec.field(default_factory=_random)
    """Ties the provider's answer to this browser."""
    nonce: str = msgspec.field(default_factory=_random)
    """Ties the ID token to this attempt."""
    verifier: str = msgspec.field(default_factory=_random)
    """PKCE: without it, the provider's code is of no use."""

    def seal(self, vault: Vault) -> str:
        return vault.seal(msgspec.json.encode(self))

    @classmethod
    def resume(cls, vault: Vault, cookie: str, state: str, now: int) -> "Attempt":
        stale = Forbidden(msg("This sign-in has expired, or began in another browser. Try again"))
        try:
            attempt = msgspec.json.decode(vault.unseal(cookie), type=cls)
        except (Conflict, ValueError, msgspec.DecodeError):
            raise stale from None
        if now - attempt.started_at > LIFETIME or not hmac.compare_digest(attempt.state.encode(), state.encode()):
            raise stale
        return attempt
