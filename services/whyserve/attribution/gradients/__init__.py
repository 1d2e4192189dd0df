"""The methods that pass a signal backwards through a network."""
