"""The Python clients and their results."""
