"""How a client proves who it is, and knows the server."""

import contextlib
import ipaddress
import os
import ssl
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import grpc

from whyserve.core.errors import InvalidArgument, cannot_read, quote

File = str | os.PathLike[str] | None
_SWITCH = {"": None, "1": True, "true": True, "0": False, "false": False}


def _is_local(address: str) -> bool:
    host = address.rpartition(":")[0].strip("[]")
    with contextlib.suppress(ValueError):
        return host == "localhost" or ipaddress.ip_address(host).is_loopback
    return False


def _read(file: File, field: str) -> bytes | None:
    try:
        return Path(file).expanduser().read_bytes() if file else None
    except OSError as error:
        raise cannot_read(file, error, field) from None


class Access:
    """What is left out comes from WHYSERVE_API_KEY, WHYSERVE_TLS, WHYSERVE_CA, WHYSERVE_CERT and WHYSERVE_CERT_KEY."""

    def __init__(
        self,
        api_key: str | None = None,
        tls: bool | None = None,
        ca: File = None,
        cert: File = None,
        cert_key: File = None,
    ) -> None:
        def setting(given: Any, name: str) -> Any:
            return os.environ.get(f"WHYSERVE_{name}", "") if given is None else given

        key, switch = str(setting(api_key, "API_KEY")).strip(), str(setting(tls, "TLS")).lower()
        if not (key.isascii() and key.isprintable()):
            raise InvalidArgument("INVALID_SETTING", "api_key: a key is one line of ASCII characters", "api_key")
        if switch not in _SWITCH:
            raise InvalidArgument("INVALID_SETTING", f"tls: expected true or false; got {quote(switch)}", "tls")
        self._tls, self._ca, self._cert = _SWITCH[switch], setting(ca, "CA"), setting(cert, "CERT")
        self._cert_key = setting(cert_key, "CERT_KEY") or self._cert
        self.metadata: tuple[tuple[str, str], ...] = (("authorization", f"Bearer {key}"),) if key else ()

    def _credentials(self) -> grpc.ChannelCredentials:
        """gRPC would take bad files, and only fail to connect."""
        ca, cert = _read(self._ca, "ca"), _read(self._cert, "cert")
        key, check = _read(self._cert and self._cert_key, "cert_key"), ssl.SSLContext(ssl.PROTOCOL_TLS_CLIENT)
        try:
            field, problem = "ca", f"{self._ca} holds no PEM certificate"
            if self._ca:
                check.load_verify_locations(Path(self._ca).expanduser())
            field, problem = "cert", "cert and cert_key are not a PEM certificate and its key, without a password"
            if self._cert:
                check.load_cert_chain(Path(self._cert).expanduser(), Path(self._cert_key).expanduser(), b"")
        except OSError:
            raise InvalidArgument("INVALID_SETTING", f"{field}: {problem}", field) from None
        return grpc.ssl_channel_credentials(ca, key, cert)

    def channel(self, module: Any, address: str, options: Sequence[tuple[str, Any]]) -> Any:
        """`module` is `grpc` or `grpc.aio`. Unless TLS is switched off, a key leaves this machine only inside it."""
        needed = self._ca or self._cert or (self.metadata and not _is_local(address))
        if needed if self._tls is None else self._tls:
            return module.secure_channel(address, self._credentials(), options)
        return module.insecure_channel(address, options)
