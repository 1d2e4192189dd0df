"""Every bound on a request, a queue or a stored model."""

from whyserve.core.errors import InvalidArgument

MESSAGE_BYTES = 128 * 2**20
ROWS = 100_000
CELLS = 4_000_000  # rows times the columns, or the classes where those are more
STREAM_ROWS = 64
COLUMNS = 2_000
SENT_COLUMNS = 20_000
SAMPLES = 1_048_576
REFERENCE_ENGINE_CELLS = 20_000_000  # what shap and lime may hold at once
FILE_BYTES = 512 * 2**20

BACKGROUND_ROWS = 100
REFERENCE_ROWS = 50_000
REFERENCE_CELLS = 5_000_000
SUMMARY_ROWS = 500

GATEWAY_CALLS = 512  # waiting or running, for each service
GATEWAY_CELLS = 8 * CELLS
REPLICA_CALLS = 8
QUEUED_CALLS = 256  # in Serve, which lets a burst overshoot it; the gateway's bound is exact
MODELS_PER_REPLICA = 16
MODEL_LABELS = 200  # distinct values of the metrics' `model` label

GRPC_OPTIONS = (
    ("grpc.max_send_message_length", MESSAGE_BYTES),
    ("grpc.max_receive_message_length", MESSAGE_BYTES),
)


def require_at_most(count: int, limit: int, what: str, advice: str, field: str = "inputs") -> None:
    if count > limit:
        raise InvalidArgument(
            "LIMIT_EXCEEDED", f"{field}: {count:,} {what}, but the limit is {limit:,}; {advice}", field
        )
