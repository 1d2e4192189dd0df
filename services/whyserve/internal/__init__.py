"""Generated stubs of the hop from the gateway to the replicas."""
