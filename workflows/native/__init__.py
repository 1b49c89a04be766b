"""The steps of each workflow for CUDA and HIP."""
