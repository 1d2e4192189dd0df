"""When the clients try a call again. gRPC does it, within the call's deadline.

A call that starts a job carries a key, which makes it safe to repeat. Withdrawing the latest feedback is not safe.
A refusal for overload is not repeated, since that would add to the load.
"""

import json

from whyserve.core import limits

_POLICY = {
    "maxAttempts": 5,  # the most that gRPC allows
    "initialBackoff": "0.1s",
    "maxBackoff": "2s",
    "backoffMultiplier": 2.5,
    # A server that stops cancels the calls that had just reached it. gRPC never repeats one that its caller cancelled.
    "retryableStatusCodes": ["UNAVAILABLE", "CANCELLED"],
}
_ONCE = {"name": [{"service": "whyserve.v1.FeedbackService", "method": "WithdrawFeedback"}]}
RETRY_OPTIONS = (
    ("grpc.service_config", json.dumps({"methodConfig": [{"name": [{}], "retryPolicy": _POLICY}, _ONCE]})),
    # Else a request above 256 KiB, as most pictures are, is never sent again.
    ("grpc.per_rpc_retry_buffer_size", 2 * limits.MESSAGE_BYTES),
    ("grpc.initial_reconnect_backoff_ms", 100),
    ("grpc.max_reconnect_backoff_ms", 1000),
)
