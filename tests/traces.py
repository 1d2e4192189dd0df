"""Where a command and all that it starts connect to."""

import ipaddress
import re


def tracer(program, log):
    calls = "trace=connect,sendto,sendmsg,sendmmsg"
    return [program("strace"), "-f", "--seccomp-bpf", "-qq", "-s0", "-e", calls, "-e", "abbrev=none", "-o", str(log)]


def assert_only_loopback(log):
    found = re.findall(r'sin6?_port=htons\((\d+)\).*?(?:inet_addr\(|AF_INET6, )"([^"]+)"', log.read_text())
    assert len(found) > 20  # Ray's own processes talk to each other, so the trace sees them
    for port, host in set(found):
        address = ipaddress.ip_address(host)
        assert (getattr(address, "ipv4_mapped", None) or address).is_loopback and port != "53", (host, port)
