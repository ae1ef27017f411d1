"""Which network addresses a fetch may connect to."""

from ipaddress import IPv4Address, IPv6Address, ip_address, ip_network

_METADATA = "a cloud metadata address"
_REFUSED = {
    ip_network(network): kind
    for kind, networks in {
        _METADATA: "100.100.100.200 168.63.129.16 fd00:ec2::/32 fd20:ce::254 fd00:c1::a9fe:a9fe",
        "link-local": "169.254.0.0/16 fe80::/10",
        "multicast": "224.0.0.0/4 ff00::/8",
        "reserved": "0.0.0.0/8 192.0.0.0/24 192.0.2.0/24 198.51.100.0/24 203.0.113.0/24 "
        "240.0.0.0/4 2001::/32 2001:db8::/32 fec0::/10",
    }.items()
    for network in networks.split()
}
_NAT64 = ip_network("64:ff9b::/96")


def why_refused(address: str, strict: bool = False) -> str | None:
    """What kind of address this is, if a fetch may not reach it. `address` is numeric."""
    try:
        ip = _unwrap(ip_address(address))
    except ValueError:
        return "not an IP address"
    for network, kind in _REFUSED.items():
        if ip in network:
            return kind
    if ip.is_reserved and not ip.is_loopback:
        return "reserved"
    if strict and not ip.is_global:
        return "private, and the policy sets `fetch.strict`"
    return None


def _unwrap(ip: IPv4Address | IPv6Address) -> IPv4Address | IPv6Address:
    """The IPv4 address that an IPv6 one carries, if any, or else the address itself."""
    if isinstance(ip, IPv4Address):
        return ip
    if ip in _NAT64:
        return IPv4Address(ip.packed[-4:])
    return ip.ipv4_mapped or ip.sixtofour or ip
