"""Faults and pressure on a real platform, under load. `make faults` runs them; they take too long for CI."""
