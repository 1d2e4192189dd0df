"""The front door: gRPC, health, metrics, cache and batching."""
