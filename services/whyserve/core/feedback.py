"""The kinds of feedback."""

KINDS = "label", "ignore", "matters", "rule"
