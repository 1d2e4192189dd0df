"""The attribution service: every `explain` method."""
