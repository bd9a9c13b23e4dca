"""Hands one mail to the SMTP server, and classifies the outcome."""

import asyncio
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager, suppress
from typing import cast

from aiosmtplib import SMTP, SMTPAuthenticationError, SMTPException, SMTPResponseException

from wakeline.adapters.api import Context, Permanent, ProviderError, Retryable, UnknownOutcome, tls_context
from wakeline.adapters.email.config import EmailConfig
from wakeline.adapters.email.credentials import Credentials
from wakeline.adapters.email.servers import Server

_TIMEOUT_S = 20
_DATA_TIMEOUT_S = 120
_QUIT_TIMEOUT_S = 2
_SIGN_IN_REQUIRED = 530
# Gmail gives a permanent code for its daily limit, which passes by itself.
_DAILY_LIMIT = "5.4.5"
_DAILY_LIMIT_WAIT_S = 3600


class Smtp:
    def __init__(self, config: EmailConfig, credentials: Credentials, context: Context) -> None:
        self._server = Server.at(config.smtp_url)
        self._address = config.address
        self._credentials = credentials
        self._context = context

    async def check(self) -> None:
        async with self._session() as smtp:
            await smtp.mail(self._address)

    async def send(self, recipient: str, mail: bytes) -> None:
        async with self._session() as smtp:
            await smtp.mail(self._address, options=[f"SIZE={len(mail)}"] if smtp.supports_extension("size") else [])
            await smtp.rcpt(recipient)
            try:
                await smtp.data(mail, timeout=_DATA_TIMEOUT_S)
            except (SMTPException, OSError) as error:
                if isinstance(error, SMTPResponseException) and error.code >= 400:
                    raise
                raise UnknownOutcome(f"{self._server} did not say whether it took the mail") from None

    @asynccontextmanager
    async def _session(self) -> AsyncIterator[SMTP]:
        server, secret = self._server, await self._credentials.secret()
        sock = await server.connect(self._context)
        smtp = SMTP(
            sock=sock,
            hostname=server.host,
            local_hostname=self._address.rpartition("@")[2],
            use_tls=server.starts_with_tls,
            start_tls=False,
            tls_context=tls_context(),
            timeout=_TIMEOUT_S,
        )
        try:
            peer = sock.getpeername()[0]
            await smtp.connect()
            await self._sign_in(smtp, peer, secret)
            yield smtp
            with suppress(SMTPException, OSError):
                await smtp.execute_command(b"QUIT", timeout=_QUIT_TIMEOUT_S)
        except SMTPResponseException as error:
            raise self._classified(error, secret) from None
        except (SMTPException, OSError) as error:
            raise server.unreachable(error.__cause__ or error) from None
        finally:
            # A polite close would keep the socket until the server had answered TLS's own goodbye.
            if smtp.transport is None:
                sock.close()
            elif not smtp.transport.is_closing():
                cast(asyncio.Transport, smtp.transport).abort()
            smtp.close()

    async def _sign_in(self, smtp: SMTP, peer: str, secret: str) -> None:
        await smtp.ehlo()
        if not self._server.starts_with_tls:
            if smtp.supports_extension("starttls"):
                await smtp.starttls(server_hostname=self._server.host)
                await smtp.ehlo()
            else:
                self._server.require_loopback(peer)
        if self._credentials.is_oauth:
            await smtp.auth_xoauth2(self._credentials.username, secret)
        elif smtp.supports_extension("auth"):  # A relay may know the gateway by its address instead.
            await smtp.login(self._credentials.username, secret)

    def _classified(self, error: SMTPResponseException, secret: str) -> ProviderError:
        cause = f"The SMTP server answered {error.code} {' '.join(error.message.replace(secret, '[secret]').split())}"
        if error.code < 500:
            return Retryable(cause)
        if isinstance(error, SMTPAuthenticationError) or error.code == _SIGN_IN_REQUIRED:
            return self._credentials.refused(cause)
        if error.message.startswith(_DAILY_LIMIT):
            return Retryable(cause, after_s=_DAILY_LIMIT_WAIT_S)
        return Permanent(cause)
