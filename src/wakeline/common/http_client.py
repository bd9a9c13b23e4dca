"""Opens HTTP and WebSocket clients that use the environment's proxy and certificate authorities."""

import asyncio
import logging
import os
import socket
import ssl
from collections.abc import Awaitable, Callable
from contextlib import closing
from contextvars import ContextVar
from functools import cache
from typing import Any, Protocol, cast

import aiohttp
from aiohttp.client_proto import ResponseHandler
from yarl import URL

from wakeline.common.proxies import Proxies, Proxy, ProxyFailure

_CA_FILE_VARIABLES = ("SSL_CERT_FILE", "REQUESTS_CA_BUNDLE", "CURL_CA_BUNDLE", "NODE_EXTRA_CA_CERTS")
# aiohttp's own context has read this file and SSL_CERT_DIR, when it was imported.
_DEFAULT_CA_FILE = ssl.get_default_verify_paths().cafile
# The proxy of the request that this task is sending.
_current_proxy: ContextVar[Proxy | None] = ContextVar("current_proxy", default=None)

log = logging.getLogger(__name__)


class AddressGuard(Protocol):
    """Limits where a client connects. Both methods raise `PermissionError` to refuse."""

    def check_address(self, address: str) -> None:
        """Checks the address of a direct connection."""

    async def host_for_proxy(self, url: URL) -> str:
        """Checks a destination, and returns the name or address to ask the proxy for."""


def open_session(guard: AddressGuard | None = None, **options: Any) -> aiohttp.ClientSession:
    """A client with no cookies and no limit on connections. `options` are aiohttp's."""

    def open_socket(target: aiohttp.AddrInfoType) -> socket.socket:
        family, kind, protocol, _, address = target
        # The operator chose the proxy, so its own address may be private.
        if guard and not _current_proxy.get():
            guard.check_address(str(address[0]))
        return socket.socket(family, kind, protocol)

    proxies = Proxies(os.environ)
    return aiohttp.ClientSession(
        connector=_Connector(limit=0, ssl=_tls_context(), socket_factory=open_socket),
        cookie_jar=aiohttp.DummyCookieJar(),
        middlewares=[_through(proxies, guard)] if proxies else (),
        **options,
    )


def failure_cause(error: BaseException) -> str:
    """Why a call failed, without its URL, which may hold a token."""
    if isinstance(error, ProxyFailure):
        return str(error)
    if isinstance(error, aiohttp.ClientConnectorCertificateError | ssl.SSLCertVerificationError):
        reason = getattr(getattr(error, "certificate_error", error), "verify_message", "not valid")
        return f"its certificate was refused: {reason}. For a private CA, set SSL_CERT_FILE"
    return type(error).__name__


def tls_context() -> ssl.SSLContext:
    """For a protocol other than HTTP. It verifies certificates, with the same authorities."""
    return _context_with(_further_ca_files(), for_http=False)


def _tls_context() -> ssl.SSLContext | bool:
    further = _further_ca_files()
    return _context_with(further, for_http=True) if further else True


def _further_ca_files() -> tuple[tuple[str, str], ...]:
    """Reading a bundle of authorities takes about 25 ms, and several variables often name the same one."""
    names = {os.environ.get(name, "").strip(): name for name in _CA_FILE_VARIABLES}
    return tuple((name, path) for path, name in names.items() if path and path != _DEFAULT_CA_FILE)


@cache
def _context_with(files: tuple[tuple[str, str], ...], *, for_http: bool) -> ssl.SSLContext:
    context = ssl.create_default_context()
    if for_http:
        context.set_alpn_protocols(["http/1.1"])
    for name, path in files:
        try:
            context.load_verify_locations(path)
        except OSError as error:
            log.warning("%s is ignored, because %s is not a readable PEM file: %s", name, path, error.strerror)
    return context


def _through(proxies: Proxies, guard: AddressGuard | None) -> aiohttp.ClientMiddlewareType:
    async def send(
        request: aiohttp.ClientRequest, handler: Callable[[aiohttp.ClientRequest], Awaitable[aiohttp.ClientResponse]]
    ) -> aiohttp.ClientResponse:
        proxy = proxies.for_url(request.url)
        if proxy is None:
            return await handler(request)
        if guard:
            await _apply_guard(guard, request)
        request.update_proxy(proxy.url, None, dict(proxy.headers))
        if not (request.is_ssl() or _is_plain_socket(request)):
            request.headers.update(proxy.headers)  # Inside a tunnel, these would reach the destination.
        token = _current_proxy.set(proxy)
        try:
            response = await handler(request)
        except aiohttp.ClientHttpProxyError as error:
            raise _refused(error.status) from None
        except (aiohttp.ClientProxyConnectionError, aiohttp.ClientConnectorDNSError):
            raise _unreachable(proxy) from None
        finally:
            _current_proxy.reset(token)
        if response.status == 407:
            response.close()
            raise _refused(response.status)
        return response

    return send


async def _apply_guard(guard: AddressGuard, request: aiohttp.ClientRequest) -> None:
    try:
        host = await guard.host_for_proxy(request.url)
    except OSError as error:
        raise aiohttp.ClientConnectorError(request.connection_key, error) from None
    if host != request.url.raw_host:
        request.server_hostname = request.url.raw_host  # The certificate must still be the name's.
        request.url = request.url.with_host(host)


def _is_plain_socket(request: aiohttp.ClientRequest) -> bool:
    return not request.is_ssl() and "Upgrade" in request.headers


def _refused(status: int) -> ProxyFailure:
    advice = ": check the user and password in its URL" if status in (401, 407) else ""
    return ProxyFailure(f"the proxy answered {status}{advice}")


def _unreachable(proxy: Proxy) -> ProxyFailure:
    return ProxyFailure(f"the proxy at {proxy.url.host}:{proxy.url.port} cannot be reached")


class _Connector(aiohttp.TCPConnector):
    """Tunnels `ws://` with CONNECT, as RFC 6455 asks. aiohttp tunnels only TLS, and proxies drop a bare upgrade."""

    async def _create_connection(
        self, req: aiohttp.ClientRequest, traces: list[Any], timeout: aiohttp.ClientTimeout
    ) -> ResponseHandler:
        proxy = _current_proxy.get()
        if not (proxy and proxy.url.scheme == "http" and _is_plain_socket(req)):
            if proxy and _is_plain_socket(req):
                req.headers.update(proxy.headers)
            return await super()._create_connection(req, traces, timeout)
        tunnel = await _open_tunnel(proxy, f"{req.url.host_subcomponent}:{req.url.port}")
        req.update_proxy(None, None, None)  # The request is now written as to the destination itself.
        _, protocol = await asyncio.get_running_loop().create_connection(self._factory, sock=tunnel)
        return protocol


async def _open_tunnel(proxy: Proxy, destination: str) -> socket.socket:
    headers = "".join(f"{name}: {value}\r\n" for name, value in {"Host": destination, **proxy.headers}.items())
    try:
        reader, writer = await asyncio.open_connection(proxy.url.raw_host, proxy.url.port)
        with closing(writer):
            writer.write(f"CONNECT {destination} HTTP/1.1\r\n{headers}\r\n".encode())
            status = int((await reader.readuntil(b"\r\n\r\n")).partition(b" ")[2][:3])
            if status != 200:
                raise _refused(status)
            return cast(socket.socket, writer.get_extra_info("socket").dup())
    except (OSError, EOFError, ValueError, asyncio.LimitOverrunError):
        raise _unreachable(proxy) from None
