"""Connects to a mail server, and says when the connection may stay unencrypted."""

import socket
from dataclasses import dataclass

from yarl import URL

from wakeline.adapters.api import Context, Permanent, ProviderError, Retryable, failure_cause, is_loopback

_PORTS = {"imap": 143, "imaps": 993, "smtp": 587, "smtps": 465}


@dataclass(frozen=True)
class Server:
    host: str
    port: int
    starts_with_tls: bool

    @classmethod
    def at(cls, address: str) -> "Server":
        url = URL(address)
        return cls(url.raw_host or "", url.explicit_port or _PORTS[url.scheme], url.scheme.endswith("s"))

    def __str__(self) -> str:
        return f"{self.host}:{self.port}"

    async def connect(self, context: Context) -> socket.socket:
        try:
            return await context.connect(self.host, self.port)
        except PermissionError as error:
            raise Permanent(f"Refused to connect to {self.host}: {error.strerror}") from None
        except (OSError, UnicodeError) as error:
            raise self.unreachable(error) from None

    def unreachable(self, error: BaseException) -> ProviderError:
        return Retryable(f"The connection to {self} failed ({failure_cause(error)})")

    def require_loopback(self, peer: str) -> None:
        """For a server without STARTTLS. Anywhere else, someone on the way may have removed its offer."""
        if not is_loopback(peer):
            raise Retryable(f"{self} offers no STARTTLS, so the password was not sent")
