"""Logic rules: learned from facts, or from a model that they then stand in for."""
