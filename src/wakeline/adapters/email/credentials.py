"""The secret with which the mailbox is opened: its password, or an OAuth access token."""

import time

import msgspec
from pydantic import SecretStr

from wakeline.adapters.api import (
    BadRequest,
    Context,
    CredentialsRefused,
    ProviderError,
    Retryable,
    TokenCache,
    call,
    shaped,
)
from wakeline.adapters.email.config import EmailConfig

_GOOGLE_TOKENS = "https://oauth2.googleapis.com/token"
_MICROSOFT_TOKENS = "https://login.microsoftonline.com/{tenant}/oauth2/v2.0/token"
_MICROSOFT_SCOPE = "https://outlook.office365.com/.default"
_FRESH_S = 60


class _Token(msgspec.Struct):
    access_token: str
    expires_in: float = 3600


class _Refusal(msgspec.Struct):
    error: str = ""
    error_description: str = ""


class Credentials:
    def __init__(self, config: EmailConfig, context: Context) -> None:
        self.username = config.username or config.address
        self.is_oauth = config.auth != "password"
        self._config = config
        self._context = context
        self._tokens = TokenCache(self._fetch_token)
        self._fetched_at = 0.0

    async def secret(self) -> str:
        return await self._tokens.get() if self.is_oauth else _revealed(self._config.password)

    def refused(self, cause: str) -> ProviderError:
        """The error for a refused sign-in. A token that has been kept for a while may only have been withdrawn."""
        self._tokens.forget()
        is_stale = self.is_oauth and time.monotonic() - self._fetched_at > _FRESH_S
        return Retryable(cause) if is_stale else CredentialsRefused(cause)

    async def _fetch_token(self) -> tuple[str, float]:
        config = self._config
        form = {"client_id": config.client_id, "client_secret": _revealed(config.client_secret)}
        if config.auth == "google":
            url = _GOOGLE_TOKENS
            form |= {"grant_type": "refresh_token", "refresh_token": _revealed(config.refresh_token)}
        else:
            url = _MICROSOFT_TOKENS.format(tenant=config.tenant_id)
            form |= {"grant_type": "client_credentials", "scope": _MICROSOFT_SCOPE}
        response = await call(self._context.http, "POST", config.api_url or url, data=form)
        try:
            if response.status in (400, 401):
                refusal = shaped(response.json(), _Refusal)
                raise CredentialsRefused(
                    f"No OAuth token was given: {refusal.error} {refusal.error_description}".strip()
                )
            if not response.ok:
                raise response.failure("from the OAuth token endpoint")
            token = shaped(response.json(), _Token, strict=False)
        except BadRequest:
            raise Retryable("The OAuth token endpoint's answer cannot be read") from None
        self._fetched_at = time.monotonic()
        return token.access_token, token.expires_in


def _revealed(secret: SecretStr | None) -> str:
    return secret.get_secret_value() if secret else ""
