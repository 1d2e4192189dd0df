"""Corrections, knowledge injection and bias audits."""
