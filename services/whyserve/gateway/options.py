"""The gateway's settings, and the checks that keep them safe."""

import contextlib
import ipaddress
from dataclasses import dataclass
from pathlib import Path

from whyserve.core.errors import FailedPrecondition, InvalidArgument, quote

_DAY = 24 * 3600


@dataclass(frozen=True)
class GatewayOptions:
    grpc: str
    http: str
    redis: str | None
    cache_megabytes: int
    cache_seconds: int
    batching: bool
    tls_cert: Path | None
    tls_key: Path | None
    client_ca: Path | None
    keys: Path | None
    audit: str | None
    spool: Path | None
    spool_megabytes: float
    retention: float | None
    drain_seconds: float
    grace_seconds: float

    def __post_init__(self) -> None:
        if bool(self.tls_cert) != bool(self.tls_key) or (self.client_ca and not self.tls_cert):
            message = "TLS needs both --tls-cert and --tls-key, and --client-ca needs TLS"
            raise InvalidArgument("INVALID_SETTING", message, "tls")

    @property
    def authenticates(self) -> bool:
        return bool(self.keys or self.client_ca)

    @property
    def audit_mode(self) -> str:
        return self.audit or ("hashes" if self.authenticates else "off")

    @property
    def retention_seconds(self) -> float | None:
        return self.retention and self.retention * _DAY

    @property
    def cache_lifetime(self) -> int:
        return max(1, int(min(self.cache_seconds, self.retention_seconds or self.cache_seconds)))

    def listener(self, name: str) -> tuple[str, int]:
        """The host and port of "grpc" or "http"."""
        address, option = getattr(self, name), f"--{name}"
        host, port = split_address(address, option)
        host = "127.0.0.1" if host == "localhost" else host
        with contextlib.suppress(ValueError):
            if self.authenticates or ipaddress.ip_address(host).is_loopback:
                return host, port
        message = f"{option}: {address} is not on loopback, so callers must be checked; give --keys or --client-ca"
        raise FailedPrecondition("UNSAFE_ADDRESS", message, option)


def split_address(address: str, option: str) -> tuple[str, int]:
    host, _, port = address.rpartition(":")
    if not host.strip("[]") or "/" in host or not port.isdecimal() or int(port) > 65535:
        raise InvalidArgument("INVALID_SETTING", f"{option}: expected HOST:PORT; got {quote(address)}", option)
    return host.strip("[]"), int(port)
