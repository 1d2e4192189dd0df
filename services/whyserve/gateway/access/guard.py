"""Finds out who calls, on gRPC and HTTP alike."""

from collections.abc import Callable, Sequence
from pathlib import Path

from whyserve.core.errors import Unauthenticated
from whyserve.gateway.access.callers import ANYONE, Caller
from whyserve.gateway.access.keys import KeyFile, key_hash, parse
from whyserve.gateway.access.rates import Rates
from whyserve.gateway.access.watched import Watched

_OF_A_CERTIFICATE = frozenset({"explain", "monitor"})


class _Keyring:
    def __init__(self, file: KeyFile) -> None:
        self.by_hash = {secret.sha256: (key.caller, secret) for key in file.keys for secret in key.secrets}
        self.by_certificate = {key.certificate: key.caller for key in file.keys if key.certificate}


class Guard:
    def __init__(self, keys: Path | None, certificates: bool, rates: Rates) -> None:
        self._keys = Watched([keys], lambda content: _Keyring(parse(content, keys))) if keys else None
        self._certificates, self._rates, self.checks_callers = certificates, rates, bool(keys or certificates)

    def identify(self, authorization: str | None, certificate_names: Callable[[], Sequence[str]]) -> Caller:
        """A key goes before a certificate, which may be that of a proxy."""
        if not self.checks_callers:
            return ANYONE
        keyring = self._keys.get() if self._keys else None
        if keyring and authorization:
            scheme, _, key = authorization.partition(" ")
            caller, secret = keyring.by_hash.get(key_hash(key.strip()), (None, None))
            if scheme.lower() == "bearer" and caller and secret and secret.valid:
                return caller
            raise Unauthenticated("INVALID_KEY", "the API key is unknown, revoked or expired")
        for name in certificate_names() if self._certificates else ():
            if not keyring and name and name.isprintable():
                return Caller(name, _OF_A_CERTIFICATE)
            if keyring and name in keyring.by_certificate:
                return keyring.by_certificate[name]
        if not keyring:
            raise Unauthenticated("CERTIFICATE_NEEDED", "this server needs a client certificate with a name")
        message = "this server needs an API key: set WHYSERVE_API_KEY, or send the header `authorization: Bearer KEY`"
        raise Unauthenticated("KEY_NEEDED", message)

    async def admit(self, caller: Caller, role: str, purpose: str) -> None:
        if caller.rate:
            await self._rates.count(caller.name, caller.rate)
        caller.require_role(role, purpose)
