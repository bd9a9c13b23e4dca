"""Decides which IP addresses the server may connect to, to prevent server-side request forgery."""

import errno
from collections.abc import Collection, Sequence
from ipaddress import IPv4Address, IPv4Network, IPv6Address, IPv6Network, ip_address, ip_network

from wakeline.common.hosts import is_under
from wakeline.common.proxies import ProxyFailure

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
_METADATA_NAMES = ("metadata", "metadata.google.internal", "metadata.goog", "instance-data", "metadata.tencentyun.com")
_METADATA_REASON = "it is a link-local or cloud-metadata address, which Wakeline never calls"
# Only the providers decide where these names lead, so no workspace can point one at a private address.
_PROVIDER_DOMAINS = (
    *("slack.com", "slack-gov.com", "telegram.org", "github.com", "githubusercontent.com"),
    *("discord.com", "discord.gg", "discordapp.com", "discordapp.net", "larksuite.com", "feishu.cn"),
    *("botframework.com", "smba.trafficmanager.net", "login.microsoftonline.com", "graph.microsoft.com"),
    *("teams.microsoft.com", "sharepoint.com", "asm.skype.com"),
    *("dingtalk.com", "work.weixin.qq.com"),
    *("api.line.me", "api-data.line.me", "graph.facebook.com", "lookaside.fbsbx.com"),
)


def reason_to_refuse(host: str, private_networks: Collection[Network]) -> str | None:
    """Returns why the resolved address `host` is refused, or None if it is public or in `private_networks`.

    The reason never quotes the address.
    """
    try:
        address = _destination(ip_address(host))
    except ValueError:
        return "its address is not in a standard form"
    if any(reached in network for reached in (address, *_relayed_to(address)) for network in _ALWAYS_REFUSED):
        return _METADATA_REASON
    if _is_public(address) or any(address in network for network in private_networks):
        return None
    return (
        "it is a loopback or private address. The server's operator can open its network to this workspace"
        " with WAKELINE_PRIVATE_NETWORKS"
    )


def is_provider_host(host: str) -> bool:
    return any(is_under(host, domain) for domain in _PROVIDER_DOMAINS)


def proxy_destination(host: str, addresses: Sequence[str], private_networks: Collection[Network]) -> str:
    """Returns what to ask a proxy for in order to reach `host`, which resolves here to `addresses`.

    A proxy looks a name up again and may get another answer. So only a workspace that may reach every network passes
    a name; any other passes the address that was checked. Raises `PermissionError` for a refused destination.
    """
    if host.rstrip(".") in _METADATA_NAMES:
        raise PermissionError(errno.EACCES, _METADATA_REASON)
    for address in addresses:
        if reason := reason_to_refuse(address, private_networks):
            raise PermissionError(errno.EACCES, reason)
    if all(network in private_networks for network in EVERY_NETWORK):
        return host
    if not addresses:
        raise ProxyFailure("the server cannot look its address up, and must check it before it asks the proxy")
    return min(addresses, key=lambda address: ":" in address)  # Many proxies have no IPv6 route.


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
