"""Who may call the gateway, and what for."""
