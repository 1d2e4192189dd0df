"""The states of a job."""

OPEN = ("queued", "running")
STATES = (*OPEN, "succeeded", "failed", "cancelled")
