"""The Open Inference Protocol, under /v2, for KServe's and Triton's clients."""
