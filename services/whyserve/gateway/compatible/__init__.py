"""The protocols that other model servers speak: KServe V1, and the Open Inference Protocol."""
