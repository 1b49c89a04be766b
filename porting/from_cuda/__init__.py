"""Ports CUDA and HIP kernels to plain JAX. `porter.port` is the way in, and docs/porting-from-cuda.md has the method."""
