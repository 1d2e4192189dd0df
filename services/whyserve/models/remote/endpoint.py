"""The HTTP line to a model server: pooled, bounded, and retried."""

import os
import time
from collections.abc import Mapping

import urllib3
from urllib3.exceptions import HTTPError

from whyserve.core import limits
from whyserve.core.errors import FailedPrecondition, Unavailable, WhyserveError
from whyserve.models.remote.settings import RemoteSettings

DOWN, REFUSED = "REMOTE_UNAVAILABLE", "REMOTE_REFUSED"
_PASSING = (408, 429, 502, 503, 504)
_RETRIES = urllib3.Retry(
    3,
    read=1,
    allowed_methods=None,  # a prediction changes nothing
    status_forcelist=_PASSING,
    backoff_factor=0.2,
    backoff_jitter=0.2,
    retry_after_max=2,
    raise_on_status=False,
)
_REST_SECONDS = 1.0  # after an outage, in which calls fail at once and leave the server alone


def _with_details(error: WhyserveError, details: object) -> WhyserveError:
    """For whoever adds the model. Callers must not learn its address, or the reference rows in its complaints."""
    error.add_note(str(details)[:300])
    return error


class Endpoint:
    def __init__(self, settings: RemoteSettings) -> None:
        self._settings, self._resting_until = settings, 0.0
        self._headers = {"host": settings.host} if settings.host else {}
        if name := settings.token_variable:
            if not (token := os.environ.get(name, "").strip()):
                raise FailedPrecondition("NO_REMOTE_TOKEN", f"the model's server needs a token; set {name} to it")
            self._headers["authorization"] = f"Bearer {token}"
        timeout = urllib3.Timeout(connect=min(settings.timeout, 3), read=settings.timeout)
        self._pool = urllib3.PoolManager(1, maxsize=settings.concurrency, block=True, timeout=timeout, retries=_RETRIES)

    def _down(self, how: str, details: object) -> WhyserveError:
        self._resting_until = time.monotonic() + _REST_SECONDS
        return _with_details(Unavailable(DOWN, f"the model's server {how}; try again later"), details)

    def _send(self, path: str, body: bytes | None, headers: Mapping[str, str]) -> tuple[int, bytes, Mapping[str, str]]:
        if time.monotonic() < self._resting_until:
            raise Unavailable(DOWN, "the model's server has just failed; try again later")
        verb, url, every = "GET" if body is None else "POST", self._settings.url + path, {**self._headers, **headers}
        try:
            response = self._pool.request(verb, url, body, headers=every, redirect=False, preload_content=False)
            try:
                content = response.read(limits.MESSAGE_BYTES)
            finally:
                response.close()  # the connection stays open if all has been read
                response.release_conn()
        except HTTPError as error:
            raise self._down("does not answer", error) from None
        return response.status, content, response.headers

    def ask(
        self, path: str, body: bytes | None = None, headers: Mapping[str, str] = {}
    ) -> tuple[bytes, Mapping[str, str]]:
        status, content, answered = self._send(path, body, headers)
        if status == 200:
            return content, answered
        details = content[:300].decode(errors="replace")
        if status in (401, 403):
            message = f"the model's server answered {status}; check `token_variable` and the token"
            raise _with_details(FailedPrecondition("REMOTE_DENIED", message), details)
        # Servers answer 400, 404 or 500 for a model that is not loaded, and the same for an input that it cannot take.
        if status in _PASSING or self._send("/ready" * self._settings.is_v2, None, {})[0] != 200:
            raise self._down(f"answered {status}", details)
        kind = Unavailable if status >= 500 else FailedPrecondition
        raise _with_details(kind(REFUSED, f"the model's server answered {status} to these inputs"), details)
