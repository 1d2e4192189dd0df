"""The calls of the feedback service."""
