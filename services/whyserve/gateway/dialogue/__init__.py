"""Dialogues. They are made of the other calls, so they share their cache, queues and roles."""
