"""The load generator behind `whyserve loadtest`."""
