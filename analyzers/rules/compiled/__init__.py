"""CUDA and HIP, from what the compiler made."""
