"""Models that stay behind a KServe V1 or Open Inference endpoint."""
