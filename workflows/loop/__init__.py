"""One loop for CUDA, HIP and Pallas: plan, implement, compile, test, tune, profile. Only the checks decide."""
