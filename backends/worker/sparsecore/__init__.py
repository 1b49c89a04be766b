"""An interpreter for SparseCore kernels, which JAX itself can run only on a TPU.

Each subcore walks the kernel's jaxpr over NumPy arrays, as a generator that yields when it has to wait. Copies move
their data at once, and count as under way until they are waited for, so a hazard is found whatever the timing.
"""
