"""Reads which proxy a URL goes through from `HTTP_PROXY`, `HTTPS_PROXY`, `ALL_PROXY` and `NO_PROXY`."""

import base64
from collections.abc import Mapping
from contextlib import suppress
from dataclasses import dataclass, field
from ipaddress import ip_address, ip_network

import aiohttp
from yarl import URL

from wakeline.common.hosts import is_loopback, is_under


class ProxyFailure(aiohttp.ClientError):
    """The proxy did not pass a request on. The message never holds the proxy's credentials."""


@dataclass(frozen=True)
class Proxy:
    url: URL
    """Without credentials, because aiohttp quotes this URL in its errors."""
    headers: Mapping[str, str] = field(repr=False)


class Proxies:
    """aiohttp's `trust_env` is not used: it sends `.netrc` passwords, and sends loopback calls to the proxy."""

    def __init__(self, environment: Mapping[str, str]) -> None:
        def value_of(name: str) -> str:
            return environment.get(name.lower(), "").strip() or environment.get(name, "").strip()

        self._values = {name: value_of(name) for name in ("HTTP_PROXY", "HTTPS_PROXY")}
        # Desktop tools often put a SOCKS proxy in ALL_PROXY, which is meant for the programs that can use one.
        if not value_of("ALL_PROXY").lower().startswith("socks"):
            self._values = {name: value or value_of("ALL_PROXY") for name, value in self._values.items()}
        self._exceptions = value_of("NO_PROXY").lower().replace(",", " ").split()

    def __bool__(self) -> bool:
        return any(self._values.values())

    def for_url(self, url: URL) -> Proxy | None:
        variable = "HTTPS_PROXY" if url.scheme in ("https", "wss") else "HTTP_PROXY"
        host = (url.raw_host or "").rstrip(".")
        if not self._values[variable] or is_loopback(host):
            return None
        if any(_matches(exception, host, url.port) for exception in self._exceptions):
            return None
        return _parse(variable, self._values[variable])


def _matches(exception: str, host: str, port: int | None) -> bool:
    """An item of `NO_PROXY` is `*`, a domain, an address or a network, with or without a port."""
    if exception == "*":
        return True
    for name in (exception, exception.removesuffix(f":{port}")):
        with suppress(ValueError):
            if ip_address(host) in ip_network(name.strip("[]"), strict=False):
                return True
            continue
        if is_under(host, name.lstrip("*").strip(".")):
            return True
    return False


def _parse(variable: str, value: str) -> Proxy:
    try:
        url = URL(value if "://" in value else f"http://{value}")
        # An unescaped `/`, `?` or `#` in a password would make the user's name pass for the host.
        usable = url.scheme in ("http", "https") and url.host and url.port and "@" not in str(url.relative())
    except ValueError:
        usable = False
    if not usable:
        raise ProxyFailure(f"{variable} must be like http://HOST:PORT or http://USER:PASSWORD@HOST:PORT, URL-encoded")
    if url.user is None and url.password is None:
        return Proxy(url.origin(), {})
    credentials = base64.b64encode(f"{url.user or ''}:{url.password or ''}".encode()).decode()
    return Proxy(url.origin(), {"Proxy-Authorization": f"Basic {credentials}"})
