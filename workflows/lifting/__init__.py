"""CUDA and HIP to JAX and Pallas: the port, and the comparison of any such port with the kernel itself."""
