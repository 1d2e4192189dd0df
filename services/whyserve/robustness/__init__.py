"""Whether explanations can be trusted. docs/robustness.md defines the checks and their defaults."""
