"""The listeners' certificate, and the authority of callers' certificates. Both follow their files."""

import ssl
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import grpc

from whyserve.core.errors import InvalidArgument
from whyserve.gateway.access.watched import Watched


@dataclass(frozen=True)
class _Loaded:
    grpc: Any
    http: ssl.SSLContext


class Tls:
    def __init__(self, certificate: Path, key: Path, client_ca: Path | None) -> None:
        self._certificate, self._key, self._client_ca = certificate, key, client_ca
        self._files = Watched([certificate, key, *filter(None, [client_ca])], self._load)

    def _load(self, certificate: bytes, key: bytes, client_ca: bytes | None = None) -> _Loaded:
        context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
        try:
            problem = f"{self._certificate} and {self._key} are not a PEM certificate and its key, without a password"
            context.load_cert_chain(self._certificate, self._key, password=b"")
            if self._client_ca:
                problem = f"{self._client_ca} holds no PEM certificate"
                context.load_verify_locations(self._client_ca)
                context.verify_mode = ssl.CERT_OPTIONAL  # a probe has none, and all else goes through the guard
        except OSError:
            raise InvalidArgument("INVALID_SETTING", problem, "tls") from None
        return _Loaded(grpc.ssl_server_certificate_configuration([(key, certificate)], client_ca), context)

    def for_grpc(self) -> grpc.ServerCredentials:
        used = self._files.get()

        def changed() -> Any:
            nonlocal used
            before, used = used, self._files.get()
            return None if used is before else used.grpc

        return grpc.dynamic_ssl_server_credentials(used.grpc, changed, bool(self._client_ca))

    def for_http(self) -> ssl.SSLContext:
        def swap(connection: Any, *_: object) -> None:
            connection.context = self._files.get().http

        context = self._files.get().http
        context.sni_callback = swap
        return context


def grpc_names(context: Any) -> list[str]:
    """The common name of a call's verified certificate, then its other names."""
    peer = context.auth_context()
    names = (*peer.get("x509_common_name", ()), *peer.get("x509_subject_alternative_name", ()))
    return [name.decode(errors="replace") for name in names]


def http_names(certificate: dict[str, Any] | None) -> list[str]:
    """The same, from the form that `ssl` gives."""
    subject = [pair for part in (certificate or {}).get("subject", ()) for pair in part]
    others = (certificate or {}).get("subjectAltName", ())
    return [value for kind, value in subject if kind == "commonName"] + [value for _, value in others]
