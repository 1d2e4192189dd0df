"""The roles that a key can have."""

ROLES = ("explain", "cases", "curate", "monitor", "admin")
