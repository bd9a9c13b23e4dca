"""Classifies the Graph API's errors by their code, since almost all of them come as HTTP 400."""

from msgspec import Struct

from wakeline.adapters.api import (
    CredentialsRefused,
    Permanent,
    ProviderError,
    Response,
    Retryable,
    UnknownOutcome,
    WindowClosed,
    msg,
)

_WINDOW_CLOSED = 131047
_CREDENTIALS = frozenset({0, 10, 190, *range(200, 300)})
_UNKNOWN_OUTCOMES = frozenset({1, 2, 131000})
# Rate limits and maintenance, with the seconds to wait where Meta documents them.
_WAITS = {4: None, 80007: None, 130429: None, 131016: None, 131057: None, 131056: 6}


class _Details(Struct):
    details: str = ""


class GraphError(Struct):
    code: int | None = None
    title: str = ""
    message: str = ""
    error_data: _Details | str = ""

    def __str__(self) -> str:
        details = self.error_data if isinstance(self.error_data, str) else self.error_data.details
        code = "" if self.code is None else f"error {self.code}"
        return ": ".join(filter(None, [code, self.message or self.title, details]))[:400]


def failure_of_call(response: Response, error: GraphError) -> ProviderError:
    if "appsecret_proof" in error.message:
        return CredentialsRefused(msg("`app_secret` is not the secret of the app that `access_token` belongs to"))
    if error.code in _CREDENTIALS:
        return CredentialsRefused(str(error))
    if error.code in _WAITS:
        return Retryable(str(error), after_s=response.retry_after_s or _WAITS[error.code])
    if error.code in _UNKNOWN_OUTCOMES:
        return UnknownOutcome(str(error))
    return failure_of_delivery(error) if error.code == _WINDOW_CLOSED else response.failure(str(error))


def failure_of_delivery(error: GraphError) -> Permanent:
    if error.code == _WINDOW_CLOSED:
        return WindowClosed(msg("WhatsApp takes a message only within 24 hours of the person's last one"))
    return Permanent(msg("WhatsApp could not deliver it ({cause})", cause=str(error)))
