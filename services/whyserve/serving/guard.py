"""What every process under Ray does first, and on each call."""

import hmac
import os
from typing import Any

import grpc

from whyserve.core import defaults
from whyserve.core.errors import Unauthenticated
from whyserve.core.task import SECRET_HEADER
from whyserve.serving.launcher import HOME_VARIABLE


def settle_in(gpu_share: float) -> None:
    os.environ["HOME"] = os.environ.get(HOME_VARIABLE, os.environ["HOME"])  # Ray runs with a private one
    os.environ[defaults.DEVICE_VARIABLE] = "cuda" if gpu_share else "cpu"
    os.environ[defaults.GPU_SHARE_VARIABLE] = str(gpu_share)


def authorize(context: Any) -> None:
    """Serve's ingress listens on every interface, so only the gateway's secret gets an answer."""
    given = dict(context.invocation_metadata()).get(SECRET_HEADER, "")
    if not given or not hmac.compare_digest(given.encode(), os.environ[defaults.SECRET_VARIABLE].encode()):
        context.set_code(grpc.StatusCode.UNAUTHENTICATED)
        context.set_details("call the whyserve gateway, not its services")
        raise Unauthenticated("NOT_THE_GATEWAY", "a caller without the gateway's secret was refused")
