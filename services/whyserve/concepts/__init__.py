"""Concepts: what a layer responds to, and the strategies that a model has."""
