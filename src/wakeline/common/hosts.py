"""What a host's name or address says about where it leads."""

from ipaddress import IPv6Address, ip_address

from yarl import URL


def is_loopback(host: str) -> bool:
    try:
        address = ip_address(host)
    except ValueError:
        return is_under(host, "localhost")
    if isinstance(address, IPv6Address):
        address = address.ipv4_mapped or address
    return address.is_loopback or address.is_unspecified


def is_https_or_loopback(url: str) -> bool:
    """Whether a secret that is sent to `url` is hidden from the network."""
    try:
        parsed = URL(url)
    except ValueError:
        return False
    host = parsed.raw_host or ""
    return bool(host) and (parsed.scheme == "https" or (parsed.scheme == "http" and is_loopback(host)))


def is_under(host: str, domain: str) -> bool:
    return host == domain or host.endswith(f".{domain}")
