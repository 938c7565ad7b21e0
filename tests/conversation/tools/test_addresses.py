from ipaddress import IPv6Address, ip_network

import pytest
from hypothesis import given
from hypothesis import strategies as st

from antiphon.conversation.tools.addresses import is_allowed

NOT_PUBLIC = """
    0.0.0.0 0.1.2.3 10.0.0.1 100.64.0.1 100.100.100.200 127.0.0.1 127.9.9.9 168.63.129.16 169.254.169.254
    172.16.0.1 172.31.255.255 192.0.0.192 192.0.2.1 192.168.1.1 198.18.0.1 224.0.0.1 240.0.0.1 255.255.255.255
    :: ::1 fe80::1 fe80::1%eth0 fec0::1 fc00::1 fd00:ec2::254 ff0e::1 2001:db8::1 2001::1 3fff::1
    localhost 2130706433 0x7f.1 127.1 010.0.0.1
"""


@pytest.mark.parametrize(
    "address", ["8.8.8.8", "172.32.0.1", "100.128.0.1", "2606:4700::1111", "2001:4860::1"]
)
def test_public_addresses_are_allowed(address):
    assert is_allowed(address)


def test_all_others_are_refused():
    assert [address for address in NOT_PUBLIC.split() if is_allowed(address)] == []


@given(st.ip_addresses(v=4))
def test_no_ipv4_address_gets_through_inside_an_ipv6_one(inner):
    wrapped = [
        f"::ffff:{inner}",
        f"::{inner}",
        f"64:ff9b::{inner}",
        IPv6Address(0x2002 << 112 | int(inner) << 80),
    ]
    assert not any(is_allowed(str(address), [ip_network("0.0.0.0/0")]) for address in wrapped)


def test_an_exception_covers_its_own_network_only():
    exceptions = [ip_network("10.1.0.0/16"), ip_network("fd00:1::/32")]
    assert is_allowed("10.1.2.3", exceptions) and is_allowed("fd00:1::5", exceptions)
    assert not is_allowed("10.2.0.1", exceptions) and not is_allowed("127.0.0.1", exceptions)
