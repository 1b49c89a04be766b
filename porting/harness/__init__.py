"""A `main` for kernels that have none."""
