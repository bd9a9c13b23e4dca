"""Decides which IP addresses the server may connect to, to prevent server-side request forgery."""

from collections.abc import Collection
from ipaddress import IPv4Address, IPv4Network, IPv6Address, IPv6Network, ip_address, ip_network

Address = IPv4Address | IPv6Address
Network = IPv4Network | IPv6Network

EVERY_NETWORK = (ip_network("0.0.0.0/0"), ip_network("::/0"))

_ALWAYS_REFUSED = [
    ip_network(network)
    for network in (
        "169.254.0.0/16",  # Link-local, where most clouds serve metadata and credentials
        "fe80::/10",  # Link-local
        "100.100.100.200/32",  # Alibaba Cloud
        "168.63.129.16/32",  # Azure
        "192.0.0.192/32",  # Oracle Cloud
        "fd00:c1::a9fe:a9fe/128",  # Oracle Cloud
        "fd00:ec2::/32",  # AWS
        "fd20:ce::254/128",  # Google Cloud
        "fd00:a9fe:a9fe::1/128",  # Akamai
        "fd00:42::42/128",  # Scaleway
    )
]
# In these ranges the last 32 bits are the real IPv4 destination: mapped, translated, NAT64 and IPv4-compatible.
_CARRYING_IPV4 = [ip_network(network) for network in ("::ffff:0:0/96", "::ffff:0:0:0/96", "64:ff9b::/96", "::/96")]
_LOCAL_NAT64 = ip_network("64:ff9b:1::/48")
_GLOBAL_IPV6 = ip_network("2000::/3")
# Older Pythons count most of this reserved range as global.
_PROTOCOL_ASSIGNMENTS = ip_network("192.0.0.0/24")


def reason_to_refuse(host: str, private_networks: Collection[Network]) -> str | None:
    """Returns why the resolved address `host` is refused, or None if it is public or in `private_networks`.

    The reason never quotes the address.
    """
    try:
        address = _destination(ip_address(host))
    except ValueError:
        return "its address is not in a standard form"
    if any(reached in network for reached in (address, *_relayed_to(address)) for network in _ALWAYS_REFUSED):
        return "it is a link-local or cloud-metadata address, which Wakeline never calls"
    if _is_public(address) or any(address in network for network in private_networks):
        return None
    return (
        "it is a loopback or private address. The server's operator can open its network to this workspace"
        " with WAKELINE_PRIVATE_NETWORKS"
    )


def _destination(address: Address) -> Address:
    """Returns the address that a connection really reaches. An unspecified address reaches this machine."""
    if isinstance(address, IPv6Address):
        if int(address) <= 1:
            return IPv6Address("::1")
        if any(address in network for network in _CARRYING_IPV4):
            address = IPv4Address(address.packed[-4:])
        else:
            return address.sixtofour or address
    return IPv4Address("127.0.0.1") if address.is_unspecified else address


def _relayed_to(address: Address) -> tuple[IPv4Address, ...]:
    """Returns the IPv4 addresses that a local NAT64 or Teredo address may be relayed to."""
    if isinstance(address, IPv4Address):
        return ()
    return (IPv4Address(address.packed[-4:]),) if address in _LOCAL_NAT64 else address.teredo or ()


def _is_public(address: Address) -> bool:
    if isinstance(address, IPv6Address):
        return address.is_global and address in _GLOBAL_IPV6
    return address.is_global and not address.is_multicast and address not in _PROTOCOL_ASSIGNMENTS
