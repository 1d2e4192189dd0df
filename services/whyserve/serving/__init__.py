"""Runs the services on Ray Serve."""
