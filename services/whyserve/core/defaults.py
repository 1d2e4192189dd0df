"""Defaults that the CLI, the clients and the server share."""

GRPC_ADDRESS = "127.0.0.1:50051"
HTTP_ADDRESS = "127.0.0.1:8080"
REPOSITORY = "models"
CACHE_MEGABYTES = 256
CACHE_SECONDS = 24 * 3600
