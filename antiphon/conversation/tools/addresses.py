"""Which addresses a project's webhooks and MCP servers may have."""

from collections.abc import Iterable
from ipaddress import IPv4Network, IPv6Network, ip_address, ip_network

# The rest of IPv6 is local, reserved, or a wrapper around an IPv4 address (mapped, compatible, NAT64).
_GLOBAL_UNICAST = ip_network("2000::/3")
# Not on the public internet, though some Python releases call them global.
_SPECIAL = tuple(
    ip_network(network)
    for network in (
        "168.63.129.16/32",  # Azure's host agent
        "192.0.0.0/24",
        "192.88.99.0/24",
        "2001::/23",  # includes Teredo
        "2002::/16",  # 6to4
        "3fff::/20",
    )
)


def is_allowed(text: str, exceptions: Iterable[IPv4Network | IPv6Network] = ()) -> bool:
    """Whether `text` is a public IP address, or one in the operator's `exceptions`."""
    try:
        address = ip_address(text)
    except ValueError:
        return False
    if any(address in network for network in exceptions):
        return True
    if address.version == 6 and address not in _GLOBAL_UNICAST:
        return False
    return address.is_global and not address.is_multicast and not any(address in n for n in _SPECIAL)
