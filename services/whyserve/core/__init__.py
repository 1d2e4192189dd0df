"""Types, limits and rules that the client, the gateway and the engines share."""
