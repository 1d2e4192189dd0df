"""Answers by example."""
