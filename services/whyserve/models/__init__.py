"""The model repository, and the code-free forms in which it stores models."""
