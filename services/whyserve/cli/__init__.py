"""The `whyserve` command."""
