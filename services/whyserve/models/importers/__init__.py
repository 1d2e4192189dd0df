"""Turns users' models into the stored forms. Only `model add` imports this."""
